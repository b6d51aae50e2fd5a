//! Generates docs/known-failures.md from the recipes.

use std::fmt::Write;
use std::fs;

use gpukiln_base::Env;

use super::FixRecipe;
use super::sentence::{Values, fill};
use crate::compat::Releases;
use crate::recipes::Recipes;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/known-failures.md");

const INTRODUCTION: &str = "\
<!-- Generated from recipes/. To refresh: GPUKILN_BLESS=1 cargo test --lib fixes::page -->
# Known failures

`gpukiln explain LOG` recognises these failures in the log of any build system, and fills the advice
with the versions that the log shows. Where the table says so, a gpukiln build never meets the
failure. [Fix recipes](fix-recipes.md) says how to add one. The [compatibility tables](#compatibility)
are at the end.

| Failure | Id | In a gpukiln build |
|---|---|---|
";

const COMPATIBILITY: &str = "
## Compatibility

A build that these tables rule out is refused before it compiles.
[CUDA compatibility](compatibility.md) explains the columns and where the figures come from.

";

fn page() -> Result<String, std::fmt::Error> {
    let recipes = FixRecipe::all(&Recipes::default()).unwrap_or_else(|error| panic!("{error}"));
    let title = |recipe: &FixRecipe| recipe.title.clone().unwrap_or_default().replace('_', "\\_");
    let mut page = INTRODUCTION.to_owned();
    for recipe in &recipes {
        let refusal = if *recipe.refuse { "refused" } else { "" };
        let action = recipe.apply.as_ref().map_or(refusal.to_owned(), |remedy| remedy.to_string());
        writeln!(page, "| {} | [`{id}`](#{id}) | {action} |", title(recipe), id = recipe.id)?;
    }
    for recipe in &recipes {
        let plain = |template| fill(template, &Values::new());
        writeln!(page, "\n## {}\n\n**{}.** {}\n", recipe.id, title(recipe), plain(&recipe.cause))?;
        if let Some(example) = recipe.examples.first() {
            writeln!(page, "```text\n{}\n```\n", example.log.trim_end())?;
        }
        writeln!(page, "{}", plain(&recipe.fix))?;
        if !recipe.sources.is_empty() {
            writeln!(page, "\nReports: <{}>", recipe.sources.join(">, <"))?;
        }
    }
    Ok(page + COMPATIBILITY + &Releases::built_in().markdown())
}

#[test]
fn the_page_is_up_to_date() {
    let page = page().unwrap();
    assert_eq!(super::placeholders(&page).next(), None, "a value has no alternative");
    if Env::capture().unwrap().get("GPUKILN_BLESS").is_some() {
        fs::write(PATH, &page).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).is_ok_and(|written| written == page),
        "docs/known-failures.md is stale; run `GPUKILN_BLESS=1 cargo test --lib fixes::page`"
    );
}
