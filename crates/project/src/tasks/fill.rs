//! Fills the values of a `[template.*]` into its file.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Fingerprint, IoContext, Result, files, suggest, text};
use gpukiln_engine::{Step, Task, Work};
use regex::bytes::{Captures, Regex};

use crate::manifest::Placeholder;

pub struct Fill {
    pub values: BTreeMap<String, String>,
    pub placeholders: Option<Placeholder>,
}

impl Fill {
    /// The form that `text` uses. Unless the manifest says, a file that has `@X@` for one of the
    /// values may keep `${X}` as its own text, as a `.pc` file or a shell script does.
    pub fn form(&self, text: &[u8]) -> Placeholder {
        let evidence = |form| {
            let pattern = pattern(form);
            let is_known = |found: Captures<'_>| self.values.contains_key(&name(&found));
            (pattern.captures_iter(text).any(is_known), pattern.is_match(text))
        };
        let is_dollar = !self.values.is_empty()
            && evidence(Placeholder::Dollar) > evidence(Placeholder::At)
            && !evidence(Placeholder::At).0;
        self.placeholders.unwrap_or(if is_dollar { Placeholder::Dollar } else { Placeholder::At })
    }

    pub fn fill(&self, text: &[u8], file: &Utf8Path) -> Result<Vec<u8>> {
        let placeholder = pattern(self.form(text));
        if let Some(found) =
            placeholder.captures_iter(text).find(|found| !self.values.contains_key(&name(found)))
        {
            let line = 1 + memchr::memchr_iter(b'\n', &text[..found.get_match().start()]).count();
            return Err(Error::invalid(format!(
                "{file}:{line}: unknown variable `{}`",
                name(&found)
            ))
            .hint(format!(
                "add it to the template's `values`; {}",
                suggest(&name(&found), self.values.keys())
            )));
        }
        Ok(placeholder
            .replace_all(text, |found: &Captures<'_>| self.values[&name(found)].clone())
            .into_owned())
    }
}

fn pattern(form: Placeholder) -> Regex {
    let pattern = match form {
        Placeholder::At => r"(?-u)@([A-Za-z_][\w:.]*)@",
        Placeholder::Dollar => r"(?-u)\$\{([A-Za-z_][\w:.]*)\}",
    };
    Regex::new(pattern).expect("the pattern is valid")
}

fn name(placeholder: &Captures<'_>) -> String {
    String::from_utf8_lossy(&placeholder[1]).into_owned()
}

impl Work for Fill {
    fn describe(&self, hash: &mut Fingerprint) {
        hash.add_value(&(&self.values, self.placeholders));
    }
}

impl Task for Fill {
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let input = &step.inputs[0];
        let text = text::read_plain(&root.join(input)).cannot("read", input)?;
        files::write_atomically(&root.join(&step.outputs[0]), self.fill(&text, input)?)?;
        Ok(vec![])
    }
}
