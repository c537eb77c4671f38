use super::*;

fn settings(assignments: &[(&str, Value)]) -> Result<Settings> {
    let mut params = Params::new();
    for (name, value) in assignments {
        params.set(name, value.clone())?;
    }
    Settings::new(&params)
}

#[test]
fn no_two_parameters_share_a_name() {
    let mut names: Vec<&str> = Parameter::all().iter().flat_map(Parameter::spellings).collect();
    names.sort_unstable();
    assert!(names.is_sorted_by(|a, b| a < b));
}

#[test]
fn recorded_parameters_are_canonical_and_round_trip() {
    let given = [
        ("eta", "0.3".into()),
        ("objective", "multi:softprob".into()),
        ("num_class", 3.into()),
        ("monotone_constraints", Value::Map(vec![("age".into(), (-1).into())])),
        ("interaction_constraints", [[0, 1], [1, 2]].into()),
        ("n_jobs", 3.into()),
    ];
    let record = settings(&given).unwrap().record();
    assert!(record.contains(&("learning_rate".into(), 0.3.into())));
    assert!(record.contains(&("objective".into(), "softmax".into())));
    assert!(record.iter().all(|(name, _)| name != "n_jobs"));

    let again: Vec<_> = record.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
    assert_eq!(settings(&again).unwrap().record(), record);
}

#[test]
fn an_error_names_the_parameter_and_the_way_out() {
    for (name, value, expected) in [
        ("max_dept", 3.into(), "did you mean \"max_depth\""),
        ("alpha", 1.into(), "reg_alpha"),
        ("eta", 0.into(), "eta is 0, but must be a finite number above 0"),
        ("max_depth", 2.5.into(), "whole number"),
        ("subsample", f64::NAN.into(), "at most 1"),
        ("objective", "logit".into(), "logistic"),
    ] {
        let message = settings(&[(name, value)]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn two_names_of_one_parameter_must_agree() {
    assert!(settings(&[("eta", 1.into()), ("learning_rate", 1.0.into())]).is_ok());
    let error = settings(&[("eta", 0.1.into()), ("learning_rate", 0.2.into())]).unwrap_err();
    assert!(error.to_string().contains("keep one"));
}

#[test]
fn num_leaves_selects_leaf_wise_growth_without_a_depth_limit() {
    let alias = settings(&[("num_leaves", 255.into())]).unwrap();
    assert_eq!((alias.grow_policy, alias.max_depth), (GrowPolicy::Lossguide, 0));
    let canonical = settings(&[("max_leaves", 255.into()), ("max_depth", 9.into())]).unwrap();
    assert_eq!((canonical.grow_policy, canonical.max_depth), (GrowPolicy::Depthwise, 9));
}

#[test]
fn devices_are_parsed_with_their_gpu_numbers() {
    let gpus = |text: &str| text.parse::<Device>().ok().map(Device::gpus);
    assert_eq!(gpus("cpu"), Some(vec![]));
    assert_eq!(gpus("gpu"), Some(vec![0]));
    assert_eq!(gpus("cuda:3, 1"), Some(vec![3, 1]));
    for invalid in ["cpu:0", "cuda:", "cuda:0,", "cuda:0,256", "tpu"] {
        assert_eq!(gpus(invalid), None, "{invalid}");
    }
}
