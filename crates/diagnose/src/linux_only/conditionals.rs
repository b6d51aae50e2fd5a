//! Follows `#if` and its kin to tell which lines a macOS build can reach.
//!
//! A condition is true, false or unknown (`None`). Only code that is certainly left out counts as
//! guarded, so both sides of `#ifdef FAST` are read.

use super::table::Table;
use super::tokens::{Kind, Token, header_name, parenthesized};

/// Conditions nested deeper than this are unknown, which keeps the stack small.
const MAX_DEPTH: u32 = 64;

pub struct Guards<'a> {
    table: &'a Table,
    open: Vec<Chain>,
}

/// One `#if` with its `#elif` and `#else` branches.
struct Chain {
    /// An earlier branch is certain to be taken.
    decided: bool,
    reachable: bool,
}

impl<'a> Guards<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self { table, open: vec![] }
    }

    pub fn is_reachable(&self) -> bool {
        self.open.iter().all(|chain| chain.reachable)
    }

    /// Takes note of a directive, if it is a conditional one.
    pub fn follow(&mut self, directive: &str, rest: &[Token<'_>]) {
        let is_set = || self.table.is_set_on_macos(rest.first()?.text);
        let holds = match directive {
            "if" | "elif" => self.evaluate(rest, 0),
            "ifdef" | "elifdef" => is_set(),
            "ifndef" | "elifndef" => is_set().map(|set| !set),
            "else" => Some(true),
            "endif" => {
                self.open.pop();
                return;
            }
            _ => return,
        };
        if directive.starts_with("if") {
            self.open.push(Chain { decided: false, reachable: true });
        }
        if let Some(chain) = self.open.last_mut() {
            chain.reachable = !chain.decided && holds != Some(false);
            chain.decided |= holds == Some(true);
        }
    }

    fn evaluate(&self, tokens: &[Token<'_>], depth: u32) -> Option<bool> {
        if depth > MAX_DEPTH {
            return None;
        }
        let evaluate = |tokens| self.evaluate(tokens, depth + 1);
        if split(tokens, &["?"]).len() > 1 {
            return None;
        }
        for (operator, decisive) in [("||", true), ("&&", false)] {
            if let operands @ [_, _, ..] = &split(tokens, &[operator])[..] {
                let values: Vec<_> = operands.iter().map(|operand| evaluate(operand)).collect();
                return match values.contains(&Some(decisive)) {
                    true => Some(decisive),
                    false => (!values.contains(&None)).then_some(!decisive),
                };
            }
        }
        // A macro that is not set counts as 0, as in `__GLIBC__ >= 2`.
        if let [left, right] = split(tokens, &["==", ">=", ">"])[..] {
            let is_beyond_zero = matches!(right, [number] if number.kind == Kind::Number)
                && evaluate(right) == Some(true);
            return (is_beyond_zero && evaluate(left) == Some(false)).then_some(false);
        }
        let (first, rest) = tokens.split_first()?;
        let arguments = parenthesized(rest).filter(|(_, after)| after.is_empty());
        match (first.text, arguments.map(|(inside, _)| inside)) {
            ("!", _) => evaluate(rest).map(|value| !value),
            ("(", _) => evaluate(parenthesized(tokens).filter(|(_, after)| after.is_empty())?.0),
            ("defined", inside) => match inside.unwrap_or(rest) {
                [name] => self.table.is_set_on_macos(name.text),
                _ => None,
            },
            ("__has_include", Some(inside)) => {
                self.table.header(&header_name(inside)?.0).map(|_| false)
            }
            (number, None) if first.kind == Kind::Number && rest.is_empty() => {
                number.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok().map(|n: u64| n != 0)
            }
            (name, inside) if inside.is_some() || rest.is_empty() => {
                self.table.is_set_on_macos(name)
            }
            _ => None,
        }
    }
}

/// Splits at the operators that stand outside all parentheses.
fn split<'t, 'a>(tokens: &'t [Token<'a>], operators: &[&str]) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let pieces = tokens.split(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth == 0 && operators.contains(&token.text)
    });
    pieces.collect()
}
