//! A file with two readings is refused, and the flag that the message names settles it.

use crate::workspace::Workspace;

/// Checks the refusal of `content`, and that with `flag` it trains as `clean` does.
#[track_caller]
fn settled_by(content: impl AsRef<[u8]>, parts: &[&str], flag: &str, clean: &str) {
    let workspace = Workspace::new();
    workspace.refuse_to_train(&content, "--target y", parts);
    let settled = workspace.model_without_notation(content, &format!("--target y {flag}"));
    assert!(settled == workspace.model(clean, "--target y"));
}

#[test]
fn a_mark_before_three_digits_needs_the_decimal_flag() {
    let parts = ["column \"x\", line 3", "234\"", "--decimal"];
    settled_by("x,y\n7,1\n\"1,234\",5\n", &parts, "--decimal point", "x,y\n7,1\n1234,5\n");
    settled_by("x\ty\n7\t1\n1,234\t5\n", &parts, "--decimal comma", "x,y\n7,1\n1.234,5\n");
    settled_by("x;y\n7;1\n1.234;5\n", &parts, "--decimal comma", "x,y\n7,1\n1234,5\n");
}

#[test]
fn dates_that_could_be_either_way_round_need_a_format() {
    let (parts, clean) =
        (["column \"x\", line 2", "--date-format"], "x,y\n2025-04-03,1\n2025-03-05,5\n");
    settled_by("x,y\n03/04/2025,1\n05/03/2025,5\n", &parts, "--date-format %d/%m/%Y", clean);
    settled_by("x,y\n4/3/25,1\n3/5/25,5\n", &parts, "--date-format %m/%d/%y", clean);
}

#[test]
fn a_word_among_numbers_needs_to_be_called_missing() {
    let parts = ["column \"x\", line 4", "--missing \"lost\"", "--categorical \"x\""];
    let clean = "x,y\n1,1\n2,5\n,9\n,9\n,8\n";
    let content = "x,y\r\n1,1\r\n2,5\r\nlost,9\r\nlost,9\r\nlost,8\r\n";
    settled_by(content, &parts, "--missing lost", clean);
}

#[test]
fn bytes_that_are_not_utf8_need_an_encoding() {
    let parts = ["line 3 is not valid UTF-8", "--encoding"];
    let clean = "x,y\nBern,1\nZürich,5\n";
    settled_by(b"x,y\nBern,1\nZ\xfcrich,5\n", &parts, "--encoding windows-1252", clean);
    let utf16: Vec<u8> = "x,y\n1,1\n2,5\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    settled_by(utf16, &["--encoding utf-16le"], "--encoding utf-16le", "x,y\n1,1\n2,5\n");
}

#[test]
fn cells_that_contradict_each_other_or_the_flags_are_refused() {
    let workspace = Workspace::new();
    let refuse = |content, flags: &str, part| {
        workspace.refuse_to_train(content, &format!("--target y {flags}"), &[part]);
    };
    refuse("x;y\n1,5;1\n2.5;5\n", "", "disagree on the decimal mark");
    refuse("x,y\n13/01/2025,1\n01/13/2025,5\n", "", "disagree on whether the day comes first");
    refuse("x,y\n$5,1\n€7,5\n", "", "different currencies");
    refuse("x,y\n1.5,1\n2.5,5\n", "--decimal comma", "check --decimal");
    refuse("x,y\n01/13/2025,1\n", "--date-format %d/%m/%Y", "does not fit --date-format");
}
