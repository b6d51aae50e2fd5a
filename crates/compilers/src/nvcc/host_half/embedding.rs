//! The C file in which fatbinary embeds a fatbin: one `asm` block of numbers, and a few declarations.

/// The lines before and after the numbers.
const LABEL: &str = "\"fatbinData:\\n\"\n";
const END: &str = "\".text\\n\");\n";

/// The stand-in's section has this alignment, so its place shows how the assembler lays out a file.
pub const PROBING_ALIGNMENT: u64 = 4096;

#[derive(Debug)]
pub struct Embedding {
    head: String,
    numbers: String,
    /// Nothing in it depends on the numbers, not even its line numbers.
    tail: String,
}

impl Embedding {
    pub fn parse(text: &str) -> Option<Self> {
        let (head, rest) = text.split_once(LABEL)?;
        let (numbers, rest) = rest.split_once(END)?;
        let (declaration, rest) = rest.split_once("fatbinData[")?;
        let (_length, rest) = rest.split_once(']')?;
        let tail = format!("{END}#line 1 \"unit.fatbin.c\"\n{declaration}fatbinData[]{rest}");
        Some(Self { head: head.into(), numbers: numbers.into(), tail })
    }

    pub fn text(&self) -> String {
        [&self.head, LABEL, &self.numbers, &self.tail].concat()
    }

    /// The same with other data: a 1, and zeros up to the alignment that the real data has.
    pub fn stand_in(&self) -> String {
        let Self { head, tail, .. } = self;
        let align = head.lines().rfind(|line| line.starts_with("\".align")).unwrap_or_default();
        format!("{head}\".balign {PROBING_ALIGNMENT}\\n\"\n{LABEL}\".byte 1\\n\"\n{align}\n{tail}")
    }

    pub fn section(&self) -> Option<&str> {
        Some(self.head.rsplit_once("\".section ")?.1.split_once(',')?.0)
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.numbers.len() / 2);
        for line in self.numbers.lines() {
            for number in line.strip_prefix("\".quad ")?.strip_suffix("\\n\"")?.split(',') {
                let number = u64::from_str_radix(number.trim().strip_prefix("0x")?, 16).ok()?;
                bytes.extend(number.to_le_bytes());
            }
        }
        Some(bytes)
    }
}
