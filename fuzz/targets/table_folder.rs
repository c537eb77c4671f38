//! What lies around a table: files of weights and queries beside it, and the names of partition folders.
#![no_main]

use std::fs;
use std::path::Path;

use boskage_read::file::{ColumnSelection, DataFile, Dialect};

const ROWS: &str = "1 1:0.5\n0 2:1\n2 1:3\n";
const PARQUET: &[u8] = include_bytes!("../two_rows.parquet");

fn read(path: &Path, selection: &ColumnSelection<'_>) {
    _ = DataFile::open(path, &Dialect::default(), |_| {}).and_then(|file| file.read(selection));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (rows, mut parts) = (folder.path().join("rows"), bytes.split(|&byte| byte == 0));
    fs::write(&rows, ROWS).unwrap();
    for (extension, content) in ["weight", "query", "group"].into_iter().zip(parts.by_ref()) {
        if !content.is_empty() {
            fs::write(rows.with_extension(extension), content).unwrap();
        }
    }
    read(&rows, &ColumnSelection { needs_labels: true, ..ColumnSelection::default() });

    let root = folder.path().join("table");
    for names in parts.take(3) {
        // Each name stays inside the root.
        let names = String::from_utf8_lossy(names);
        let partition = names
            .split('/')
            .filter(|name| *name != "..")
            .fold(root.clone(), |path, name| path.join(name));
        _ = fs::create_dir_all(&partition)
            .and_then(|()| fs::write(partition.join("part.parquet"), PARQUET));
    }
    read(&root, &ColumnSelection::default());
});
