//! The vendors' run-time compilers, NVRTC and hipRTC, which take the same source through the same calls.

mod cache;
mod hiprtc;
mod nvrtc;

use std::ffi::{CString, c_char, c_int};
use std::fmt;
use std::path::PathBuf;
use std::ptr::null_mut;

use boskage_runtime::{Result, error};
use boskage_train::Vendor;

pub use self::cache::cache_path;
pub use self::nvrtc::search_for_nvrtc_in;
use super::api::{Library, Status, functions, result_of, text_of};

/// What machine code is wanted for.
#[derive(Clone, Debug, Hash)]
pub(super) struct Target {
    pub vendor: Vendor,
    /// Such as `sm_90` or `gfx942`.
    pub architecture: String,
    /// Major and minor, of CUDA or ROCm.
    pub driver_version: (c_int, c_int),
}

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct ProgramHandle(usize);

functions! {
    pub(super) struct CompilerFunctions {
        version(*mut c_int, *mut c_int) -> Status = cuda "nvrtcVersion" hip "hiprtcVersion";
        // After the source and its name: the number of headers, their texts and their names.
        create(*mut ProgramHandle, *const c_char, *const c_char, c_int, *mut *const c_char, *mut *const c_char) -> Status =
            cuda "nvrtcCreateProgram" hip "hiprtcCreateProgram";
        compile(ProgramHandle, c_int, *mut *const c_char) -> Status = cuda "nvrtcCompileProgram" hip "hiprtcCompileProgram";
        code_bytes(ProgramHandle, *mut usize) -> Status = cuda "nvrtcGetCUBINSize" hip "hiprtcGetCodeSize";
        code(ProgramHandle, *mut c_char) -> Status = cuda "nvrtcGetCUBIN" hip "hiprtcGetCode";
        log_bytes(ProgramHandle, *mut usize) -> Status = cuda "nvrtcGetProgramLogSize" hip "hiprtcGetProgramLogSize";
        log(ProgramHandle, *mut c_char) -> Status = cuda "nvrtcGetProgramLog" hip "hiprtcGetProgramLog";
        destroy(*mut ProgramHandle) -> Status = cuda "nvrtcDestroyProgram" hip "hiprtcDestroyProgram";
    }
}

pub(super) struct Compiler {
    vendor: Vendor,
    path: PathBuf,
    /// Major and minor.
    version: (c_int, c_int),
    functions: CompilerFunctions,
    options: Vec<String>,
}

impl Compiler {
    /// The first compiler that suits both the GPU and its driver.
    pub(super) fn find(target: &Target) -> Result<Self> {
        match target.vendor {
            Vendor::Nvidia => nvrtc::find(target),
            Vendor::Amd => hiprtc::find(target),
        }
    }

    /// `None` if the `library`, which was loaded from `path`, is not the vendor's compiler.
    fn new(vendor: Vendor, library: Library, path: PathBuf, options: Vec<String>) -> Option<Self> {
        let (functions, mut version) = (CompilerFunctions::of(library, vendor)?, (0, 0));
        // SAFETY: the pointers are to integers.
        unsafe { (functions.version)(&raw mut version.0, &raw mut version.1) }.check().ok()?;
        Some(Self { vendor, path, version, functions, options })
    }

    pub(super) fn compile_cached(&self, source: &str) -> Result<Vec<u8>> {
        cache::read_or_make((source, &self.options, self.version), || self.compile(source))
    }

    pub(super) fn compile(&self, source: &str) -> Result<Vec<u8>> {
        let c_string = |text: &str| CString::new(text).expect("source text has no NUL");
        // A compiler that is asked to keep its intermediate files names them for this.
        let name = c_string(&format!("boskage_{:08x}.cu", crc32fast::hash(source.as_bytes())));
        let source = c_string(source);
        let options = Vec::from_iter(self.options.iter().map(|option| c_string(option)));
        let mut pointers = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        let failure = |Status(code), log| error!(Device, "{self} failed: error {code}\n{log}");
        let CompilerFunctions {
            create, compile, destroy, code_bytes, code, log_bytes, log, ..
        } = self.functions;
        // SAFETY: the strings outlive the calls, `program` is live until the last call, and `output` has the
        // size that the compiler asks for.
        unsafe {
            let mut program = result_of(|program| {
                create(program, source.as_ptr(), name.as_ptr(), 0, null_mut(), null_mut())
            })
            .map_err(|status| failure(status, String::new()))?;
            let outcome = compile(program, pointers.len() as c_int, pointers.as_mut_ptr()).check();
            let (measure, fetch) =
                if outcome.is_ok() { (code_bytes, code) } else { (log_bytes, log) };
            // hipRTC does not count or write a log's closing NUL.
            let room = usize::from(outcome.is_err());
            let mut output =
                vec![0; result_of(|bytes| measure(program, bytes)).unwrap_or(0) + room];
            let outcome = outcome.and(fetch(program, output.as_mut_ptr().cast()).check());
            let _ = destroy(&raw mut program);
            outcome.map_err(|status| failure(status, text_of(&output)))?;
            Ok(output)
        }
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.vendor == Vendor::Nvidia { "NVRTC" } else { "hipRTC" };
        write!(f, "{name} {}.{} ({})", self.version.0, self.version.1, self.path.display())
    }
}
