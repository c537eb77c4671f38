//! The same table gives the same model from every format and by every route.

use std::io::Write;
use std::sync::Arc;

use arrow_array::*;
use boskage::{Dataset, Params, Table, Trainer};
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::workspace::{Outcome, PENGUINS, Workspace, assert_mentions};

const ORDERS: &str = "\
price,zone,town,member,day,seen,opens,late
1.25,10,Oslo,true,1970-01-02,2023-11-14T22:13:20.5Z,08:30:00,true
,20,Lima,false,1969-12-31,,23:59:59,false
-3,10,,,,2023-11-14T22:13:21Z,,true
7.1,30,Oslo,false,2024-10-04,1970-01-01T00:00:00Z,00:00:01,false
";

fn orders_as_parquet(compression: Compression) -> Vec<u8> {
    let seen = vec![Some(1_700_000_000_500), None, Some(1_700_000_001_000), Some(0)];
    let opens = vec![Some(30_600_000), Some(86_399_000), None, Some(1000)];
    let columns: [(&str, ArrayRef); 9] = [
        ("price", Arc::new(Float64Array::from(vec![Some(1.25), None, Some(-3.0), Some(7.1)]))),
        ("zone", Arc::new(Int32Array::from(vec![10, 20, 10, 30]))),
        ("town", Arc::new(StringArray::from(vec![Some("Oslo"), Some("Lima"), None, Some("Oslo")]))),
        ("member", Arc::new(BooleanArray::from(vec![Some(true), Some(false), None, Some(false)]))),
        ("day", Arc::new(Date32Array::from(vec![Some(1), Some(-1), None, Some(20_000)]))),
        ("seen", Arc::new(TimestampMillisecondArray::from(seen).with_timezone("UTC"))),
        ("opens", Arc::new(Time32MillisecondArray::from(opens))),
        ("late", Arc::new(BooleanArray::from(vec![true, false, true, false]))),
        ("__index_level_0__", Arc::new(Int64Array::from(vec![4, 9, 2, 7]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_compression(compression).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn csv_and_parquet_give_the_same_model() {
    let workspace = Workspace::new();
    let (gzip, zstd) =
        (Compression::GZIP(Default::default()), Compression::ZSTD(Default::default()));
    let columns = ["price", "zone", "town", "member", "day", "seen", "opens"];
    let compressions = [Compression::SNAPPY, Compression::LZ4_RAW, Compression::LZ4, gzip, zstd];
    // One column at a time, so that each is split on.
    for (kept, compression) in columns.into_iter().zip(compressions.into_iter().cycle()) {
        let others = columns.into_iter().filter(|&name| name != kept).collect::<Vec<_>>().join(",");
        let flags = format!("--target late --categorical zone --ignore {others}");
        let from_csv = workspace.model(ORDERS, &flags);
        assert!(workspace.model(orders_as_parquet(compression), &flags) == from_csv, "{kept}");
    }
}

#[test]
fn parquet_cells_are_copied_as_csv_spells_them() {
    let workspace = Workspace::new();
    workspace.model(ORDERS, "--target late");
    let line = format!("predict model.bsk - --copy {}", ORDERS.lines().next().unwrap());
    let from_parquet = workspace.pipe(&line, orders_as_parquet(Compression::SNAPPY)).stdout;
    assert_eq!(from_parquet.lines().count(), 5);
    assert_eq!(from_parquet, workspace.pipe(&line, ORDERS).stdout);
}

#[test]
fn a_category_is_known_at_either_width_of_float() {
    let workspace = Workspace::new();
    workspace.memorize("dose,y\n0.1,10\n0.2,20\n", "--categorical dose");
    let doses: ArrayRef = Arc::new(Float32Array::from(vec![0.2, 0.1]));
    let batch = RecordBatch::try_from_iter([("dose", doses)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let outcome = workspace.pipe("predict model.bsk -", writer.into_inner().unwrap());
    assert_eq!((&outcome.stdout[..], &outcome.stderr[..]), ("prediction\n20.0\n10.0\n", ""));
}

#[test]
fn gzip_and_standard_input_give_the_same_model() {
    let workspace = Workspace::new();
    let plain = workspace.model(PENGUINS, "--target species");
    let zipped = gzipped(PENGUINS.as_bytes());
    assert!(workspace.model(&zipped, "--target species") == plain);
    for input in [PENGUINS.as_bytes(), &zipped] {
        let outcome =
            workspace.pipe("train - --target species -o piped.bsk --n-estimators 5", input);
        assert!(outcome.status == 0 && workspace.read("piped.bsk") == plain);
    }
}

#[test]
fn a_file_that_was_cut_short_is_refused() {
    let workspace = Workspace::new();
    let (zipped, parquet) = (gzipped(PENGUINS.as_bytes()), orders_as_parquet(Compression::SNAPPY));
    workspace.refuse_to_train(
        &zipped[..zipped.len() - 99],
        "--target species",
        &["cannot be read"],
    );
    workspace.refuse_to_train(&parquet[..parquet.len() - 9], "--target late", &["as Parquet"]);
}

#[test]
fn no_damage_to_the_index_of_a_parquet_file_is_a_panic() {
    let column: ArrayRef = Arc::new(Float64Array::from(vec![1.0, 2.0]));
    let batch = RecordBatch::try_from_iter([("x", column.clone()), ("y", column)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let (workspace, intact) = (Workspace::new(), writer.into_inner().unwrap());
    workspace.model(&intact, "--target y");
    let index_length = u32::from_le_bytes(intact[intact.len() - 8..][..4].try_into().unwrap());
    for position in intact.len() - 8 - index_length as usize..intact.len() {
        let mut damaged = intact.clone();
        // The lowest bit of a number there is its sign.
        damaged[position] ^= 1;
        let Outcome { status, stderr, .. } = workspace.pipe("predict model.bsk -", damaged);
        assert!(status <= 1 && !stderr.contains("panicked"), "byte {position}: {stderr}");
    }
}

#[test]
fn a_libsvm_index_is_the_position_of_its_column() {
    let workspace = Workspace::new();
    let from_file = workspace.model("# three rows\n1.5\n4 2:7 1:0.5 # unordered\n9 2:-1\n", "");
    let table = Table::from_rows([0.0, 0.0, 0.0, 0.0, 0.5, 7.0, 0.0, 0.0, -1.0], 3).unwrap();
    let data = Dataset::new(table, [1.5, 4.0, 9.0]).unwrap();
    let booster = Trainer::new(&Params::new().n_estimators(5), &data).run().unwrap();
    assert!(from_file == booster.to_bytes());

    let expected =
        format!("prediction\n{:?}\n", booster.predict(data.table()).unwrap().values()[2]);
    let wider = workspace.pipe("predict model.bsk -", "0 2:-1 8:5\n");
    assert_eq!(wider.stdout, expected);
    assert_mentions(&wider.stderr, &["index 8 is ignored"]);
    assert_eq!(workspace.pipe("predict model.bsk -", "a,b,c\n0,0,-1\n").stdout, expected);
    assert_eq!(workspace.pipe("predict model.bsk -", "0 1:0.5\n").status, 0);
}

#[test]
fn a_bad_libsvm_line_is_named() {
    let workspace = Workspace::new();
    for (line, part) in [
        ("0 3:1 3:2", "index 3 is given twice"),
        ("0 3:x", "\"3:x\" is not index:value"),
        ("0 qid:1 3:1", "a qid, or none"),
        ("0 qid:x 3:1", "whole number"),
        ("0 4000000000:1", "past the limit"),
    ] {
        workspace.refuse_to_train(format!("1 1:1\n\n{line}\n"), "", &["line 3", part]);
    }
}

#[test]
fn a_libsvm_label_may_have_a_weight() {
    let workspace = Workspace::new();
    let from_file = workspace.model("1.5:3 0:1\n4:0.5\n9 0:2\n", "");
    let data = Dataset::new(Table::from_rows([1.0, 0.0, 2.0], 1).unwrap(), [1.5, 4.0, 9.0]);
    let data = data.unwrap().with_weights([3.0, 0.5, 1.0]).unwrap();
    let booster = Trainer::new(&Params::new().n_estimators(5), &data).run().unwrap();
    assert!(from_file == booster.to_bytes());

    assert_eq!(workspace.succeed("predict model.bsk data").stdout.lines().count(), 4);
    workspace.write("new", "0:1 1:2\n");
    workspace.refuse("predict model.bsk new", &["may have no label"]);
}

#[test]
fn a_libsvm_value_may_be_called_missing() {
    let workspace = Workspace::new();
    let marked = workspace.model("1.5 0:-999\n4 0:1\n9 0:2\n", "--missing -999");
    assert!(marked == workspace.model("1.5 0:nan\n4 0:1\n9 0:2\n", "--missing -999"));
    workspace.refuse_to_train("1.5 0:1\n4 1:1\n", "--missing 0", &["cannot be made missing"]);
}
