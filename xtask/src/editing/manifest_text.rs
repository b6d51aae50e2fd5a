//! Changes to a manifest that leave the rest of its text as it was.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Document, Error, IoContext, Result, files, text};
use gpukiln_project::Project;
use toml_edit::{Array, DocumentMut, InlineTable, Item, RawString, Table, TableLike, Value};

const DEPENDENCIES: &str = "dependencies";
const USES: [&str; 2] = ["uses", "public-uses"];
/// The tables whose entries can use a dependency.
const USERS: [&str; 7] = ["lib", "bin", "test", "device", "cmake", "generate", "check"];
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// The value of a key whose line is to go. Removing the key would take the comments above it along.
const GONE: &str = "gpukiln has removed this line";

#[derive(Clone)]
pub struct ManifestText {
    path: Utf8PathBuf,
    document: DocumentMut,
    has_mark: bool,
    has_crlf: bool,
}

impl ManifestText {
    pub fn read(path: &Utf8Path) -> Result<Self> {
        let bytes = std::fs::read(path).cannot("read", path)?;
        let text = text::decode(&bytes);
        let document = text.replace("\r\n", "\n").parse();
        Ok(Self {
            path: path.to_owned(),
            document: document.map_err(|cause| Error::invalid(format!("{path}: {cause}")))?,
            has_mark: bytes.starts_with(BYTE_ORDER_MARK.as_bytes()),
            has_crlf: text.contains("\r\n"),
        })
    }

    /// The project as it would be.
    pub fn project(&self) -> Result<Project> {
        let name = self.path.file_name().unwrap_or_default();
        Project::at(&self.path, Document::new(name, &self.text()).parse()?)
    }

    pub fn save(&self) -> Result<()> {
        let mark = if self.has_mark { BYTE_ORDER_MARK } else { "" };
        let text = self.text().replace('\n', if self.has_crlf { "\r\n" } else { "\n" });
        files::write_for_user(&self.path, mark.to_owned() + &text)
    }

    fn text(&self) -> String {
        self.document.to_string().split_inclusive('\n').filter(|it| !it.contains(GONE)).collect()
    }

    /// Gives a dependency an entry, with these keys besides those that it has.
    pub fn declare(&mut self, name: &str, keys: &InlineTable) {
        if !self.document.contains_key(DEPENDENCIES) {
            // As text, since a new table would come before the comments that end the last one.
            let text = format!("{}\n\n[{DEPENDENCIES}]\n", self.text().trim_end());
            self.document = text.parse().expect("any document can end with a new table");
        }
        let Some(all) = self.document[DEPENDENCIES].as_table_like_mut() else { return };
        let entry = all.entry(name).or_insert(InlineTable::new().into());
        if let Some(short) = entry.as_value_mut().filter(|it| !it.is_inline_table()) {
            let version = short.clone().decorated("", "");
            replace(short, InlineTable::from_iter([("version", version)]).into());
        }
        for (key, value) in keys {
            match (value_of(entry, key), value) {
                (Some(list), Value::Array(more)) => {
                    more.iter().filter_map(Value::as_str).for_each(|it| push(list, it));
                }
                (Some(old), _) => replace(old, value.clone()),
                (None, _) => entry[key] = value.clone().into(),
            }
        }
        let Some(value) = entry.as_value_mut() else { return };
        let Some(table) = value.as_inline_table_mut() else { return };
        if !keys.is_empty() {
            table.fmt();
        }
        if let Some(version) = table.get("version").filter(|_| table.len() == 1).cloned() {
            replace(value, version);
        }
    }

    /// Adds a name to the `uses` of `[TABLE.PRODUCT]`, unless that has it.
    pub fn use_in(&mut self, [table, product]: [&str; 2], name: &str) {
        let product = &mut self.document[table][product];
        if product.get(USES[1]).and_then(Item::as_value).is_some_and(|list| has(list, name)) {
            return;
        }
        match value_of(product, USES[0]) {
            Some(list) => push(list, name),
            None => {
                product[USES[0]] = Array::from_iter([name]).into();
                product.as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
            }
        }
    }

    /// Takes a dependency's entry out, and every use of it.
    pub fn forget(&mut self, name: &str) {
        if let Some(all) = self.document.get_mut(DEPENDENCIES) {
            remove_key(all, name);
            all.as_table_mut().into_iter().for_each(remove_if_empty);
        }
        for table in USERS {
            let users = self.document.get_mut(table).and_then(Item::as_table_like_mut);
            users
                .into_iter()
                .flat_map(TableLike::iter_mut)
                .for_each(|(_, it)| stop_using(it, name));
        }
    }
}

fn stop_using(user: &mut Item, name: &str) {
    for key in USES {
        if value_of(user, key).is_some_and(|list| has(list, name) && !take(list, name)) {
            remove_key(user, key);
        }
    }
    for key in ["variant", "group"] {
        let Some(inner) = user.as_table_like_mut().and_then(|it| it.get_mut(key)) else { continue };
        // Each kind of list gives up its tables as items, and takes them back.
        match inner {
            Item::ArrayOfTables(tables) => tables.iter_mut().for_each(|table| {
                let mut item = Item::Table(std::mem::take(table));
                stop_using(&mut item, name);
                *table = item.into_table().unwrap_or_default();
            }),
            Item::Value(Value::Array(values)) => values.iter_mut().for_each(|value| {
                let mut item = Item::Value(value.clone());
                stop_using(&mut item, name);
                item.into_value().into_iter().for_each(|changed| *value = changed);
            }),
            one => stop_using(one, name),
        }
    }
}

/// A heading stays if there is a comment on it or below it.
fn remove_if_empty(table: &mut Table) {
    let has_comment = raw(table.decor().suffix()).contains('#')
        || table.to_string().lines().any(|line| line.contains('#') && !line.contains(GONE));
    if !has_comment && table.iter().all(|(_, entry)| entry.as_str() == Some(GONE)) {
        let above = raw(table.decor().prefix());
        let is_spaced = above == "\n" || above.ends_with("\n\n");
        table.decor_mut().set_prefix(&above[..above.len() - usize::from(is_spaced)]);
        table.decor_mut().set_suffix(format!(" # {GONE}"));
    }
}

fn remove_key(table: &mut Item, key: &str) {
    let line = table.as_table_mut().and_then(|it| it.get_mut(key)?.as_value_mut());
    match line {
        Some(value) => *value = GONE.into(),
        None => {
            let removed = table.as_table_like_mut().and_then(|it| it.remove(key));
            table
                .as_inline_table_mut()
                .filter(|_| removed.is_some())
                .into_iter()
                .for_each(InlineTable::fmt);
        }
    }
}

fn value_of<'t>(table: &'t mut Item, key: &str) -> Option<&'t mut Value> {
    table.as_table_like_mut()?.get_mut(key)?.as_value_mut()
}

/// Keeps the comments around it.
fn replace(value: &mut Value, mut new: Value) {
    *new.decor_mut() = value.decor().clone();
    *value = new;
}

fn raw(text: Option<&RawString>) -> String {
    text.and_then(RawString::as_str).unwrap_or_default().to_owned()
}

/// A single name serves as a list.
fn has(list: &Value, name: &str) -> bool {
    let is_it = |value: &Value| value.as_str() == Some(name);
    is_it(list) || list.as_array().is_some_and(|items| items.iter().any(is_it))
}

/// In a list of several lines, it gets a line of its own.
fn push(list: &mut Value, name: &str) {
    if has(list, name) {
        return;
    }
    if let Some(only) = list.as_str() {
        replace(list, Array::from_iter([only]).into());
    }
    let Some(items) = list.as_array_mut() else { return };
    let Some(last) = items.iter_mut().last() else { return items.push(name) };
    let (before, after) = (raw(last.decor().prefix()), raw(last.decor().suffix()));
    last.decor_mut().set_suffix("");
    let end = after + &raw(Some(items.trailing()));
    let (prefix, end) = match (before.rsplit_once('\n'), end.rsplit_once('\n')) {
        (Some((_, indent)), Some((comment, margin))) => {
            (format!("{comment}\n{indent}"), format!("\n{margin}"))
        }
        _ => (" ".into(), end),
    };
    items.push_formatted(Value::from(name).decorated(prefix, ""));
    items.set_trailing(end);
}

/// Takes a name out of a list. Returns whether anything is left that is worth keeping.
fn take(list: &mut Value, name: &str) -> bool {
    let Some(items) = list.as_array_mut() else { return false };
    while let Some(index) = { items.iter().position(|it| it.as_str() == Some(name)) } {
        let gone = items.remove(index);
        let (before, after) = (raw(gone.decor().prefix()), raw(gone.decor().suffix()));
        let next = items.get(index).map_or(Some(items.trailing()), |it| it.decor().prefix());
        let after = after + &raw(next);
        // What precedes an item holds the comment of the line before, which must stay.
        let joined = match (before.rsplit_once('\n'), after.split_once('\n')) {
            (Some((above, _)), Some((_, below))) => format!("{above}\n{below}"),
            (None, _) if index > 0 || after.contains('\n') => after,
            _ => before,
        };
        match items.get_mut(index) {
            Some(next) => next.decor_mut().set_prefix(joined),
            None => items.set_trailing(joined),
        }
    }
    !items.is_empty() || raw(Some(items.trailing())).contains('#')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, edit: impl FnOnce(&mut ManifestText)) -> String {
        let document = format!("[project]\nname = 'a'\n\n{text}").parse().unwrap();
        let mut manifest =
            ManifestText { path: "".into(), document, has_mark: false, has_crlf: false };
        edit(&mut manifest);
        manifest.text().split_once("\n\n").map_or("", |(_, rest)| rest).to_owned()
    }

    #[test]
    fn a_use_is_added_in_the_style_of_its_list_and_removed_again() {
        for (before, after) in [
            (
                "[bin.a]\nx = 1 # c\n\n# d\n[bin.b]\n",
                "[bin.a]\nx = 1 # c\nuses = [\"z\"]\n\n# d\n[bin.b]\n",
            ),
            ("[bin.a]\nuses = ['y'] # c\n", "[bin.a]\nuses = ['y', \"z\"] # c\n"),
            ("[bin.a]\nuses = [ 'y' ]\n", "[bin.a]\nuses = [ 'y', \"z\" ]\n"),
            ("[bin.a]\nuses = [\n  'y', # c\n]\n", "[bin.a]\nuses = [\n  'y', # c\n  \"z\",\n]\n"),
            ("[bin.a]\nuses = [\n  'y' # c\n]\n", "[bin.a]\nuses = [\n  'y', # c\n  \"z\"\n]\n"),
            ("[bin]\na = { x = 1 }\n", "[bin]\na = { x = 1, uses = [\"z\"] }\n"),
            ("[bin]\na.x = 1\n", "[bin]\na.x = 1\na.uses = [\"z\"]\n"),
        ] {
            assert_eq!(edited(before, |it| it.use_in(["bin", "a"], "z")), after);
            assert_eq!(edited(after, |it| it.use_in(["bin", "a"], "z")), after);
            // The comma after the last item is all that may differ.
            let undone = edited(after, |it| it.forget("z"));
            assert_eq!(undone.replace(',', ""), before.replace(',', ""));
        }
    }

    #[test]
    fn only_the_comment_on_a_removed_line_goes() {
        for (before, after) in [
            (
                "[dependencies]\n# both\nz = '1' # own\ny = '2'\n",
                "[dependencies]\n# both\ny = '2'\n",
            ),
            ("[dependencies]\n# why\nz = '1'\n", "[dependencies]\n# why\n"),
            ("[dependencies]\nz = { conda = [\n'z',\n] }\n", ""),
            ("[dependencies.z]\nversion = '1'\n", ""),
            ("[bin.a]\n# x = 1\n\n[dependencies]\nz = '1'\n", "[bin.a]\n# x = 1\n"),
            (
                "[lib.a]\nuses = [ # all\n 'z', # own\n # next\n 'y',\n]\n",
                "[lib.a]\nuses = [ # all\n # next\n 'y',\n]\n",
            ),
            ("[lib.a]\npublic-uses = ['z', 'y', 'z']\n", "[lib.a]\npublic-uses = ['y']\n"),
            ("[[lib.a.variant]]\nuses = 'z'\nx = 1\n", "[[lib.a.variant]]\nx = 1\n"),
            ("[lib.a]\ngroup = [{ x = 1, uses = 'z' }]\n", "[lib.a]\ngroup = [{ x = 1 }]\n"),
            ("[vars]\nuses = 'z'\n", "[vars]\nuses = 'z'\n"),
        ] {
            assert_eq!(edited(before, |it| it.forget("z")), after);
        }
    }

    #[test]
    fn an_entry_keeps_its_place_its_comment_and_its_other_keys() {
        let version = InlineTable::from_iter([("version", "2")]);
        for (before, after) in [
            ("[bin.a]\n# x = 1\n", "[bin.a]\n# x = 1\n\n[dependencies]\nz = \"2\"\n"),
            ("[dependencies]\nz = '1' # c\ny = '1'\n", "[dependencies]\nz = \"2\" # c\ny = '1'\n"),
            (
                "[dependencies]\nz = { ship = false }\n",
                "[dependencies]\nz = { ship = false, version = \"2\" }\n",
            ),
            (
                "[dependencies.z]\nship = false\n",
                "[dependencies.z]\nship = false\nversion = \"2\"\n",
            ),
        ] {
            assert_eq!(edited(before, |it| it.declare("z", &version)), after);
        }
    }
}
