//! What the content of a column, and the flags that name it, make of it.

use crate::workspace::{Workspace, assert_mentions};

#[test]
fn each_column_gets_the_kind_of_its_cells() {
    let workspace = Workspace::new();
    let content = "a,b,c,d,e,y\n1,TRUE,2025-01-02,08:15,red,1\n2,false,2025-01-03,17:00,blue,2\n";
    workspace.model(content, "--target y");
    let kinds = ["a  numbers", "b  numbers", "c  dates or times", "d  durations", "e  categories"];
    assert_mentions(&workspace.succeed("inspect model.bsk").stdout, &kinds);
}

#[test]
fn times_with_a_zone_never_mix_with_those_without() {
    let workspace = Workspace::new();
    let [local, zoned] = ["2025-01-02 08:00", "2025-01-02 08:00+09:00"];
    for (trained, given, fault) in
        [(local, zoned, "has a time zone"), (zoned, local, "has no time zone")]
    {
        workspace.refuse_to_train(
            format!("t,y\n{trained},1\n{given},2\n"),
            "--target y",
            &["line 3", fault],
        );
        workspace.memorize(&format!("t,y\n{trained},1\n,2\n"), "");
        assert_eq!(workspace.predict(&format!("t\n{trained}\n"), ""), [1]);
        workspace.write("new", format!("t\n{given}\n"));
        workspace.refuse("predict model.bsk new", &["column \"t\", line 2", fault]);
    }
}

#[test]
fn codes_keep_their_spelling_whatever_else_the_file_holds() {
    let workspace = Workspace::new();
    workspace.memorize("code,y\n007,10\n7,20\n8,30\n", "--categorical code");
    assert_eq!(workspace.predict("code\n7\n", ""), [20]);
    assert_eq!(workspace.predict("code\n007\n8\n", ""), [10, 30]);
}

#[test]
fn large_ids_are_told_apart() {
    let workspace = Workspace::new();
    let content = "id,y\n9007199254740992,10\n9007199254740993,20\n";
    workspace.memorize(content, "--categorical id");
    assert_eq!(workspace.predict(content, ""), [10, 20]);
}

#[test]
fn a_missing_number_covers_its_other_spellings() {
    let workspace = Workspace::new();
    workspace.memorize("x,y\n1,10\n-999,50\n-999.0,50\n2,20\n", "--missing -999");
    assert_eq!(workspace.predict("x,y\n1,0\n,0\n2,0\n-5,0\n", ""), [10, 50, 20, 10]);
}

#[test]
fn a_list_of_spellings_is_split_or_causes_a_warning() {
    let (workspace, content) = (Workspace::new(), "x,y\nNA,1\nNone,2\n,3\nb,4\n");
    let listed = workspace.model(content, "--label y --not-missing NA,None");
    assert!(listed == workspace.model(content, "--target y --not-missing NA --not-missing None"));
    let messages = workspace.succeed("train data --target y --missing 98,99 -o model.bsk").stderr;
    assert!(messages.contains("\"98,99\" is one value"), "{messages}");
}

#[test]
fn a_model_records_its_missing_numbers() {
    let workspace = Workspace::new();
    workspace.memorize(
        "x,y\n1,10\n-999,50\n2,20\n",
        "--missing -999 --checkpoint part.bsk --checkpoint-every 5",
    );
    assert_eq!(workspace.predict("x\n-999\n-998\n", ""), [50, 10]);
    for step in ["refit model.bsk data", "train data --init-model part.bsk --n-estimators 1"] {
        workspace.succeed(&format!("{step} --target y -o model.bsk"));
        assert_eq!(workspace.predict("x\n-999\n-998\n", ""), [50, 10], "{step}");
    }
    workspace.refuse("convert model.bsk -o model.txt", &["-999", "NaN"]);
}

#[test]
fn rows_with_no_target_are_counted_and_may_be_skipped() {
    let workspace = Workspace::new();
    for (labels, [a, b, c], blank) in [
        ("y", ["1.5", "2", "7"], ""),
        ("y", ["no", "yes", "no"], "NA"),
        ("y", ["0", "1", "1"], ""),
        ("y,e", ["1,1", "2,0", "3,1"], ",1"),
        ("y,z", ["1,1", "2,0", "3,1"], "1,"),
    ] {
        let flags = &format!("--target {}", labels.replace(",e", " --event e"));
        let clean = format!("x,{labels}\n1,{a}\n3,{b}\n5,{c}\n");
        let content = format!("x,{labels}\n1,{a}\n2,{blank}\n3,{b}\n4,{blank}\n5,{c}\n");
        workspace.write("gaps.csv", &content);
        workspace.refuse(
            &format!("train gaps.csv {flags} -o model.bsk"),
            &["line 3", "1 later row", "--skip-unlabelled"],
        );
        let skipping = workspace.model(&content, &format!("{flags} --skip-unlabelled"));
        assert!(skipping == workspace.model(&clean, flags), "{a}");
    }
}

#[test]
fn skipped_rows_take_their_other_columns_with_them_and_move_no_line() {
    let workspace = Workspace::new();
    let (header, kept) = ("day,w,o,y\n", "2025-01-01,1,0.5,1\n2025-02-01,2,0.25,4\n");
    let content = format!("{header}2025-03-01,3,9,\n{kept}");
    let flags = "--target y --weight w --offset o --skip-unlabelled";
    assert!(workspace.model(&content, flags) == workspace.model(format!("{header}{kept}"), flags));
    workspace.write("data", content + "2025-04-01,-1,0,2\n");
    workspace.refuse(&format!("train data {flags} -o model.bsk"), &["weight, line 5"]);
}

#[test]
fn a_saved_index_causes_a_warning() {
    let workspace = Workspace::new();
    workspace.write("data", "Unnamed: 0,x,y\n0,1,1.5\n1,2,2.5\n");
    let messages = workspace.succeed("train data --target y -o model.bsk").stderr;
    assert!(messages.contains("probably an index"), "{messages}");
}

#[test]
fn the_class_that_positive_margins_favour_is_named() {
    let workspace = Workspace::new();
    workspace.write("data", "x,y\n1,stayed\n2,left\n");
    for line in ["train data --target y -o model.bsk", "explain model.bsk data"] {
        assert!(workspace.succeed(line).stderr.contains("above 0 favour \"stayed\""), "{line}");
    }
}

#[test]
fn ignored_columns_and_weights_are_not_features() {
    let workspace = Workspace::new();
    let content = ",\"a,b\",x,w,y\n0,?!,1,1,1\n1,3,2,1,5.5\n2,4,3,0,700\n";
    let chosen = workspace.model(content, r"--target y --weight w --ignore '' --ignore a\,b");
    assert!(chosen == workspace.model("x,w,y\n1,1,1\n2,1,5.5\n", "--target y --weight w"));
    assert!(chosen != workspace.model("x,w,y\n1,1,1\n2,3,5.5\n", "--target y --weight w"));
}

#[test]
fn an_offset_is_needed_again_to_predict() {
    let workspace = Workspace::new();
    workspace.memorize("x,base,y\n1,100,101\n2,200,205\n", "--offset base");
    assert_eq!(workspace.predict("base,x\n10,2\n20,1\n", "--offset base"), [15, 21]);
    workspace.refuse("predict model.bsk new", &["--offset"]);
}

#[test]
fn flags_and_models_find_their_columns_in_another_letter_case() {
    let workspace = Workspace::new();
    let content = "Id,Zone,Größe,W,A,B\n1,1,1,1,1,2\n2,2,3,2,5,3\n3,1,2,1,9,7\n";
    let flags =
        "--target A,B --weight W --ignore Id --categorical Zone --monotone-constraints Größe=1";
    assert!(workspace.model(content, &flags.to_lowercase()) == workspace.model(content, flags));

    workspace.memorize("size,y\n1,10\n2,20\n", "");
    assert_eq!(workspace.predict("id,SIZE\n1,2\n", ""), [20]);
    assert_eq!(workspace.predict("size,SIZE\n1,2\n", ""), [10]);

    let exact = workspace.model("Y,y\n1,5\n2,7\n", "--target y");
    assert!(exact != workspace.model("Y,y\n1,5\n2,7\n", "--target Y"));
    workspace.write("new", "y\n5\n");
    workspace.refuse("evaluate model.bsk new --target Y", &["\"y\" is a feature"]);
    workspace.write("new", "Y\n5\n");
    workspace.refuse("evaluate model.bsk new --target Y", &["lacks"]);
    workspace.refuse_to_train("Ab,aB\n1,2\n", "--target ab", &["several", "\"Ab\", \"aB\""]);
}

#[test]
fn codes_may_mix_digits_and_letters_but_measures_may_not() {
    let workspace = Workspace::new();
    let table = |words: &str| {
        let cells =
            (100..130).map(|number| number.to_string()).chain(words.split('|').map(Into::into));
        format!("x,y\n{}", String::from_iter(cells.map(|cell: String| cell + ",1\n")))
    };
    for codes in ["PC 17599|A/5 21171|C85|LINE", "12A|7B", "V57|E11|250.8", "00a3|ff01|1e5"] {
        let inferred = workspace.model(table(codes), "--target y");
        assert!(inferred == workspace.model(table(codes), "--target y --categorical x"), "{codes}");
    }
    for typos in ["12O", "5 kg|7 lb|6 kg|8 kg", "1k|2k|3k|4k", "<5|<6|>90|<7", "lost|refused"] {
        workspace.refuse_to_train(table(typos), "--target y", &["is not a number"]);
    }
}

#[test]
fn a_column_that_no_tree_uses_is_neither_needed_nor_read() {
    let workspace = Workspace::new();
    workspace.memorize("x,idle,note,y\n1,0,a,10\n2,0,a,20\n", "");
    for content in ["x,y\n2,20\n", "x,idle,idle,note,y\n2,lost,?,b,20\n"] {
        assert_eq!(workspace.predict(content, ""), [20]);
        for line in ["predict model.bsk new", "explain model.bsk new --background new"] {
            assert_eq!(workspace.succeed(line).stderr, "", "{line}");
        }
        workspace.succeed("evaluate model.bsk new --target y");
        workspace.succeed("refit model.bsk new --target y -o refitted.bsk");
    }
}
