"""Lets threadpoolctl limit Boskage's threads, if that package is installed."""

from boskage import _native


def register_with_threadpoolctl() -> None:
    try:
        from threadpoolctl import LibController, register
    except ImportError:  # It is not installed, or is older than 3.2 and cannot be extended.
        return

    class BoskageController(LibController):
        # Boskage does not use OpenMP, but a limit meant for XGBoost or LightGBM should apply to it too.
        user_api = "openmp"
        internal_api = "boskage"
        filename_prefixes = ("_native.",)
        # Other packages have libraries of that name, but not this function.
        check_symbols = ("boskage_thread_limit",)

        def get_num_threads(self) -> int:
            return int(self.dynlib.boskage_thread_limit())

        def set_num_threads(self, num_threads: int) -> None:
            self.dynlib.boskage_set_thread_limit(int(num_threads))

        def get_version(self) -> str:
            return _native.VERSION

    register(BoskageController)
