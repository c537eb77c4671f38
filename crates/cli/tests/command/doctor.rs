//! `boskage doctor`, and the test that a new kind of GPU must pass.

use crate::workspace::{Workspace, assert_mentions};

#[test]
fn the_doctor_describes_and_tests_the_cpu() {
    let report = Workspace::new().succeed("doctor --device cpu").stdout;
    assert_mentions(
        &report,
        &["Boskage 0.", "instructions", "thread(s)", "works: it trains the same bytes"],
    );
}

#[test]
fn a_device_that_is_absent_fails_with_the_cause() {
    let workspace = Workspace::new();
    for name in ["cuda", "hip", "gpu"] {
        let outcome = workspace.pipe(&format!("doctor --device {name}:200"), "");
        assert_eq!(outcome.status, 1);
        let said = outcome.stdout + &outcome.stderr;
        assert!(said.contains("install") || said.contains("sees"), "{said}");
    }
}

#[test]
#[ignore = "needs scripts/check-hip"]
fn an_emulated_hip_gpu_is_used_only_if_it_agrees_with_the_cpu() {
    let workspace = Workspace::new();
    let train = |device| {
        format!(
            "train penguins.csv --target species --n-estimators 3 -o {device}.bsk --device {device}"
        )
    };
    workspace.succeed(&train("cpu"));

    let faulty =
        workspace.command(&train("hip")).env("BOSKAGE_EMULATOR_FAULT", "1").output().unwrap();
    assert_mentions(
        &String::from_utf8_lossy(&faulty.stderr),
        &["hip:0 is refused", "differs from the CPU", "gfx900"],
    );
    assert!(!workspace.path("hip.bsk").exists());

    assert_mentions(
        &workspace.succeed("doctor --device hip").stdout,
        &["gfx90a", "ROCm 6.", "equal the CPU's"],
    );
    workspace.succeed(&train("hip"));
    assert!(workspace.read("hip.bsk") == workspace.read("cpu.bsk"));
}
