//! Tool arguments. The first byte picks a tool, and the fields are its parameters in order, as JSON or else as text.

#![no_main]
#![expect(clippy::disallowed_methods, reason = "the target checks the disk")]

use std::path::PathBuf;
use std::sync::LazyLock;

use palisade::budget::Budget;
use palisade::control::Control;
use palisade::sandbox::Confinement;
use palisade::tools::{Block, Effect, MIN_BUDGET, TOOLS, Toolbox};
use palisade_fuzz::{OPEN_FILES, SECRET};
use serde_json::{Map, Value};

static PROJECT: LazyLock<(PathBuf, Toolbox)> = LazyLock::new(|| {
    let (root, authorizer) = palisade_fuzz::project("arguments");
    (root, Toolbox::new(authorizer, Budget::of_bytes(MIN_BUDGET), Confinement::default()))
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, input)) = input.split_first() else { return };
    let (tool, (root, toolbox)) = (TOOLS[usize::from(*choice) % TOOLS.len()], &*PROJECT);
    let schema = tool.input_schema();
    let names = schema["properties"].as_object().unwrap().keys().map(String::as_str).chain(["maxBytesPerFile"]);
    let value = |field: &[u8]| serde_json::from_slice(field).unwrap_or_else(|_| String::from_utf8_lossy(field).into());
    let given = names.zip(palisade_fuzz::fields::<12>(input)).filter(|(_, field)| !field.is_empty());
    let mut arguments: Map<String, Value> = given.map(|(name, field)| (name.into(), value(field))).collect();
    if tool.effect != Effect::Reads {
        // Where a tool has no dry run, the parameter is a mistake that must stop the call.
        arguments.insert("dryRun".into(), true.into());
    }
    // A reply may quote its arguments.
    let is_quoted = Value::from(arguments.clone()).to_string().contains("hush");

    let blocks = toolbox.call(tool, arguments, Default::default(), &Control::default()).blocks;
    let texts =
        blocks.iter().filter_map(|block| if let Block::Text(text) = block { Some(text.as_str()) } else { None });
    let text: String = texts.collect();
    assert!(text.len() <= MIN_BUDGET, "{} is over budget: {text}", tool.name);
    assert!(is_quoted || !text.contains(SECRET), "{} leaked: {text}", tool.name);
    for (name, content) in OPEN_FILES.iter().filter(|_| tool.effect != Effect::Reads) {
        assert_eq!(std::fs::read_to_string(root.join(name)).unwrap(), *content, "a dry run wrote");
    }
});
