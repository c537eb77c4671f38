//! Bindings to one copy of NVRTC, opened by its path.
//!
//! `cudarc` has bindings too, but they cannot serve. They load the first library that the system's
//! search path gives for a bare name, and keep it for the life of the process. We must find the copy
//! that pip has installed, and pass over any that is too new for the driver or too old for the GPU.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::{fmt, fs};

type ProgramHandle = *mut c_void;
/// `nvrtcResult`, which is 0 for success.
type Status = c_int;
type Strings = *const *const c_char;
type CreateProgram = unsafe extern "C" fn(
    program: *mut ProgramHandle,
    source: *const c_char,
    name: *const c_char,
    header_count: c_int,
    headers: Strings,
    header_names: Strings,
) -> Status;

pub(super) struct Library {
    path: PathBuf,
    /// Major and minor.
    pub version: (c_int, c_int),
    /// The compute capabilities that it compiles for, with 90 for 9.0.
    pub capabilities: Vec<c_int>,
    create_program: CreateProgram,
    compile_program: unsafe extern "C" fn(ProgramHandle, c_int, Strings) -> Status,
    destroy_program: unsafe extern "C" fn(*mut ProgramHandle) -> Status,
    cubin: OutputGetter,
    log: OutputGetter,
}

/// The two functions that fetch one of a compilation's outputs.
#[derive(Clone, Copy)]
struct OutputGetter {
    get_size: unsafe extern "C" fn(ProgramHandle, *mut usize) -> Status,
    get_bytes: unsafe extern "C" fn(ProgramHandle, *mut u8) -> Status,
}

impl Library {
    /// A bare file name is looked for on the system's library path. `None` if it is no usable NVRTC.
    pub(super) fn open(path: PathBuf) -> Option<Self> {
        let library = load(&path)?;
        if let Some(folder) = path.parent() {
            load_builtins(folder);
        }
        // SAFETY: each function has the type that `nvrtc.h` declares for it, and is given as much
        // room as it needs.
        unsafe {
            let get_version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status =
                *library.get("nvrtcVersion").ok()?;
            let [get_count, get_capabilities]: [unsafe extern "C" fn(*mut c_int) -> Status; 2] = [
                *library.get("nvrtcGetNumSupportedArchs").ok()?,
                *library.get("nvrtcGetSupportedArchs").ok()?,
            ];
            let (mut version, mut count) = ((0, 0), 0);
            let check = |status: Status| (status == 0).then_some(());
            check(get_version(&raw mut version.0, &raw mut version.1))?;
            check(get_count(&raw mut count))?;
            let mut capabilities = vec![0; count as usize];
            check(get_capabilities(capabilities.as_mut_ptr()))?;
            let getter = |name: &str| {
                let get_size = *library.get(format!("{name}Size")).ok()?;
                Some(OutputGetter { get_size, get_bytes: *library.get(name).ok()? })
            };
            Some(Self {
                path,
                version,
                capabilities,
                create_program: *library.get("nvrtcCreateProgram").ok()?,
                compile_program: *library.get("nvrtcCompileProgram").ok()?,
                destroy_program: *library.get("nvrtcDestroyProgram").ok()?,
                cubin: getter("nvrtcGetCUBIN")?,
                log: getter("nvrtcGetProgramLog")?,
            })
        }
    }

    /// Returns the machine code, or else the compiler's log.
    pub(super) fn compile(&self, source: &CStr, options: &[CString]) -> Result<Vec<u8>, String> {
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        let name = c"boskage.cu".as_ptr();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, `program` is live until the last call, and `output`
        // has the size that NVRTC asks for.
        let (status, output) = unsafe {
            let status =
                (self.create_program)(&raw mut program, source.as_ptr(), name, 0, null(), null());
            if status != 0 {
                return Err(format!("error {status}"));
            }
            let status = (self.compile_program)(program, options.len() as c_int, options.as_ptr());
            let getter = if status == 0 { self.cubin } else { self.log };
            let mut size = 0;
            (getter.get_size)(program, &raw mut size);
            let mut output = vec![0; size];
            (getter.get_bytes)(program, output.as_mut_ptr());
            (self.destroy_program)(&raw mut program);
            (status, output)
        };
        if status == 0 {
            return Ok(output);
        }
        let log = CStr::from_bytes_until_nul(&output).unwrap_or_default();
        Err(format!("error {status}\n{}", log.to_string_lossy()))
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NVRTC {}.{} ({})", self.version.0, self.version.1, self.path.display())
    }
}

/// The library is never unloaded, so pointers to its functions stay valid.
fn load(path: &Path) -> Option<&'static libloading::Library> {
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    unsafe { libloading::Library::new(path) }.ok().map(|library| &*Box::leak(Box::new(library)))
}

/// NVRTC loads its library of built-ins by bare name. Outside the system's library path, that succeeds
/// only if the library is loaded already.
fn load_builtins(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.contains("nvrtc-builtins") && !name.contains(".alt") {
            load(&entry.path());
        }
    }
}
