//! Reads the part of the shell's language whose meaning is plain without running anything.
//!
//! That is simple commands, quotes, lists, pipes, subshells and redirections. It stops at anything
//! else, such as a substitution, a variable, a here-document or a loop.

use std::iter::Peekable;
use std::str::Chars;

const KEYWORDS: [&str; 17] = [
    "if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done", "case", "esac",
    "select", "function", "coproc", "[[", "!",
];

pub(super) struct Script {
    /// Those before the first thing that was not understood.
    pub commands: Vec<Command>,
    pub is_whole: bool,
}

#[derive(Default)]
pub(super) struct Command {
    pub words: Vec<Word>,
    /// The files of its redirections.
    pub reads: Vec<Word>,
    pub writes: Vec<Word>,
}

#[derive(Default)]
pub(super) struct Word {
    /// Without its quotes.
    pub text: String,
    pub is_glob: bool,
    /// It has a `~` that the shell would expand.
    pub is_in_home: bool,
}

pub(super) fn parse(text: &str) -> Script {
    let mut parser = Parser { rest: text.chars().peekable(), commands: Vec::new() };
    let is_whole = parser.script().is_some();
    Script { commands: parser.commands, is_whole }
}

pub(super) fn join(words: &[Word]) -> String {
    let quoted = |word: &Word| {
        if word.text.is_empty() || word.text.contains(' ') {
            format!("'{}'", word.text)
        } else {
            word.text.clone()
        }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// Its methods return `None` at what they do not understand.
struct Parser<'a> {
    rest: Peekable<Chars<'a>>,
    commands: Vec<Command>,
}

impl Parser<'_> {
    fn script(&mut self) -> Option<()> {
        let mut command = Command::default();
        loop {
            self.skip_blanks();
            let Some(&next) = self.rest.peek() else { break };
            match next {
                '\n' | ';' | '|' | ')' => {
                    self.rest.next();
                    self.end(&mut command);
                }
                '(' => {
                    self.rest.next();
                    // After a word it defines a function, and two begin arithmetic.
                    if !command.is_empty() || self.take('(') {
                        return None;
                    }
                }
                '&' => {
                    self.rest.next();
                    if self.take('&') {
                        self.end(&mut command);
                    } else if self.rest.peek() != Some(&'>') {
                        return None;
                    }
                }
                '<' | '>' => self.redirection(&mut command)?,
                _ => {
                    let word = self.word()?;
                    if command.words.is_empty() && KEYWORDS.contains(&word.text.as_str()) {
                        return None;
                    }
                    let is_descriptor = matches!(word.text.as_str(), "0" | "1" | "2")
                        && matches!(self.rest.peek(), Some('<' | '>'));
                    if !is_descriptor {
                        command.words.push(word);
                    }
                }
            }
        }
        self.end(&mut command);
        Some(())
    }

    fn end(&mut self, command: &mut Command) {
        if !command.is_empty() {
            self.commands.push(std::mem::take(command));
        }
    }

    fn redirection(&mut self, command: &mut Command) -> Option<()> {
        let is_output = self.rest.next()? == '>';
        if is_output && self.take('&') {
            let descriptor = self.word()?;
            return if matches!(descriptor.text.as_str(), "1" | "2") { Some(()) } else { None };
        }
        if is_output {
            self.take('>');
        }
        self.skip_blanks();
        let files = if is_output { &mut command.writes } else { &mut command.reads };
        files.push(self.word()?);
        Some(())
    }

    fn word(&mut self) -> Option<Word> {
        let ends_word = |c: &char| " \t\n;|&()<>".contains(*c);
        if self.rest.peek().is_none_or(|c| ends_word(c) || *c == '#') {
            return None;
        }
        let mut word = Word::default();
        while let Some(c) = self.rest.next_if(|c| !ends_word(c)) {
            match c {
                '$' | '`' | '{' | '}' => return None,
                '\'' => self.single_quoted(&mut word.text)?,
                '"' => self.double_quoted(&mut word.text)?,
                '\\' => word.text.push(self.rest.next_if(|c| *c != '\n')?),
                _ if c.is_control() => return None,
                _ => {
                    word.is_glob |= "*?[".contains(c);
                    word.is_in_home |=
                        c == '~' && (word.text.is_empty() || word.text.ends_with('='));
                    word.text.push(c);
                }
            }
        }
        Some(word)
    }

    fn single_quoted(&mut self, text: &mut String) -> Option<()> {
        loop {
            match self.rest.next()? {
                '\'' => return Some(()),
                c => text.push(c),
            }
        }
    }

    fn double_quoted(&mut self, text: &mut String) -> Option<()> {
        loop {
            match self.rest.next()? {
                '"' => return Some(()),
                '`' => return None,
                // At the end it is no expansion, and is common in patterns.
                '$' if self.rest.peek() != Some(&'"') => return None,
                '\\' if self.rest.peek() == Some(&'\n') => return None,
                '\\' => text.push(self.rest.next_if(|c| "$`\"\\".contains(*c)).unwrap_or('\\')),
                c => text.push(c),
            }
        }
    }

    fn take(&mut self, expected: char) -> bool {
        self.rest.next_if_eq(&expected).is_some()
    }

    fn skip_blanks(&mut self) {
        while self.take(' ') || self.take('\t') {}
    }
}

impl Command {
    fn is_empty(&self) -> bool {
        self.words.is_empty() && self.reads.is_empty() && self.writes.is_empty()
    }
}
