//! Has a C compiler compare our declarations of HIP with AMD's headers.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{Functions, HIP_CONSTANTS, hip};
use crate::driver::compiler::CompilerFunctions;

/// The C type that one of ours stands for.
fn c_type(rust_type: &str, is_of_compiler: bool) -> String {
    let name = match rust_type.split_once(' ') {
        Some(("*mut", pointee)) => return format!("{}*", c_type(pointee, is_of_compiler)),
        Some(("*const", pointee)) => return format!("{} const*", c_type(pointee, is_of_compiler)),
        _ => rust_type,
    };
    match name {
        "Status" if is_of_compiler => "hiprtcResult",
        "Status" => "hipError_t",
        "Address" => "hipDeviceptr_t",
        "Attribute" => "hipDeviceAttribute_t",
        "EventHandle" => "hipEvent_t",
        "Kernel" => "hipFunction_t",
        "Module" => "hipModule_t",
        "ProgramHandle" => "hiprtcProgram",
        "Properties" => "hipDeviceProp_tR0600",
        "StreamHandle" => "hipStream_t",
        "c_uint" => "unsigned",
        "u8" => "unsigned char",
        "usize" => "size_t",
        other => other.trim_start_matches("c_"),
    }
    .into()
}

#[test]
#[ignore = "needs ROCm's headers, but no GPU"]
fn the_declarations_are_those_of_the_headers() {
    let mut claims = Vec::new();
    for (name, value) in [HIP_CONSTANTS, hip::HIP_CONSTANTS].concat() {
        claims.push(format!("{name} == {value}"));
    }
    let tables = [
        Functions::HIP_DECLARATIONS,
        hip::Hip::HIP_DECLARATIONS,
        CompilerFunctions::HIP_DECLARATIONS,
    ];
    for (name, types) in tables.concat() {
        let c_types =
            Vec::from_iter(types.iter().map(|(ours, _)| c_type(ours, name.starts_with("hiprtc"))));
        let parameters = if c_types.len() == 1 { "void".into() } else { c_types[1..].join(", ") };
        claims.push(format!(
            "__builtin_types_compatible_p(__typeof__({name}), {}({parameters}))",
            c_types[0]
        ));
        claims.extend(
            c_types
                .iter()
                .zip(types)
                .map(|(theirs, (_, size))| format!("sizeof({theirs}) == {size}")),
        );
    }

    let headers = std::env::var("HIP_HEADERS").expect("HIP_HEADERS names their folder");
    let mut compiler = Command::new("cc")
        .args([
            "-fsyntax-only",
            "-D__HIP_PLATFORM_AMD__",
            "-isystem",
            &headers,
            // Releases differ in which pointers are to constants, and calls do not.
            "-Dconst=",
            "-xc",
            "-",
        ])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut source = compiler.stdin.take().unwrap();
    writeln!(
        source,
        "#include <stddef.h>\n#include <hip/hip_runtime_api.h>\n#include <hip/hiprtc.h>"
    )
    .unwrap();
    for claim in claims {
        writeln!(source, "_Static_assert({claim}, \"{claim}\");").unwrap();
    }
    drop(source);
    assert!(compiler.wait().unwrap().success());
}
