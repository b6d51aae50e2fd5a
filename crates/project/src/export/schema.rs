//! JSON schemas of the files that people write, from the types that read them.

use gpukiln_toolchains::fixes::FixRecipe;
use gpukiln_toolchains::{CompilerRules, DependencyRecipe, ToolchainRecipe};
use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use super::Export;
use crate::manifest::Manifest;

pub fn schemas() -> Export {
    let schemas = [
        ("manifest", schema::<Manifest>()),
        ("toolchain", schema::<ToolchainRecipe>()),
        ("dependency", schema::<DependencyRecipe>()),
        ("fix", schema::<FixRecipe>()),
        ("compilers", schema::<CompilerRules>()),
    ];
    let files = schemas.map(|(name, mut schema)| {
        schema.insert("title".into(), format!("gpukiln {name}").into());
        (format!("{name}.schema.json").into(), format!("{:#}\n", schema.as_value()))
    });
    Export { shipped: files.into(), ..Export::default() }
}

/// Editors lag behind the drafts: Taplo promises no keyword that draft 4 lacks, so none is used.
fn schema<T: JsonSchema>() -> Schema {
    let mut settings = SchemaSettings::draft07();
    settings.transforms.insert(0, Box::new(as_it_is_read));
    settings.into_generator().into_root_schema_for::<T>()
}

/// Turns a schema of what serde would read from JSON into one of what `document` reads from TOML.
fn as_it_is_read(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    remove_null(keywords);
    // A format names a Rust type, and a default is only that type's empty value.
    keywords.shift_remove("format");
    keywords.shift_remove("default");
    transform_subschemas(&mut as_it_is_read, schema);
    if let Some(keywords) = schema.as_object_mut() {
        widen(keywords);
    }
}

/// TOML has no null: an `Option` is a key that may be left out.
fn remove_null(keywords: &mut Map<String, Value>) {
    for (keyword, null) in
        [("anyOf", json!({ "type": "null" })), ("type", json!("null")), ("enum", Value::Null)]
    {
        let Some(Value::Array(choices)) = keywords.get_mut(keyword) else { continue };
        choices.retain(|choice| *choice != null);
        match (keyword, choices.clone().as_slice()) {
            ("anyOf", [Value::Object(only)]) => {
                keywords.shift_remove(keyword);
                keywords.extend(only.clone());
            }
            ("type", [only]) => keywords[keyword] = only.clone(),
            _ => {}
        }
    }
}

/// The leniencies of `document::de`.
fn widen(keywords: &mut Map<String, Value>) {
    match keywords.get("type").and_then(Value::as_str) {
        Some("string") if !keywords.contains_key("enum") => {
            keywords["type"] = json!(["string", "number", "boolean"]);
        }
        Some("integer") => {
            keywords["type"] = json!(["integer", "string"]);
            keywords.insert("pattern".into(), json!("^ *[0-9]+ *$"));
        }
        Some("array") => {
            let item = keywords.shift_remove("items").unwrap_or(json!({}));
            keywords.shift_remove("type");
            keywords.insert("anyOf".into(), json!([{ "type": "array", "items": item }, item]));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use camino::Utf8Path;
    use gpukiln_base::Env;

    use super::*;

    #[test]
    fn the_committed_files_are_up_to_date() {
        let folder = Utf8Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas"));
        if Env::capture().unwrap().get("GPUKILN_BLESS").is_some() {
            schemas().write(folder).unwrap();
        }
        assert!(
            schemas().outdated(folder).is_empty(),
            "schemas/ is stale; run `GPUKILN_BLESS=1 cargo test --lib export::schema`"
        );
    }

    #[test]
    fn every_key_has_a_doc_comment_for_editors_to_show() {
        let mut bare = Vec::new();
        for (file, text) in schemas().shipped {
            let root: Value = serde_json::from_str(&text).unwrap();
            for table in root["definitions"].as_object().unwrap().values().chain([&root]) {
                let keys = table["properties"].as_object().unwrap().iter();
                let keys = keys.filter(|(_, schema)| !schema["description"].is_string());
                bare.extend(keys.map(|(key, _)| format!("{file}: {key}")));
            }
        }
        assert_eq!(bare, [""; 0]);
    }
}
