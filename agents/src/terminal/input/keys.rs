//! Key names, as tmux spells them, and the bytes that an xterm sends for each.

#[derive(Clone, Copy)]
enum Code {
    Byte(u8),
    /// `CSI x`, or `SS3 x` in application mode.
    Cursor(char),
    /// `SS3 x`.
    Function(char),
    /// `CSI n ~`.
    Tilde(u8),
}

const KEYS: &[(&[&str], Code)] = &[
    (&["Enter"], Code::Byte(b'\r')),
    (&["Tab"], Code::Byte(b'\t')),
    (&["Escape", "Esc"], Code::Byte(0x1b)),
    (&["Space"], Code::Byte(b' ')),
    (&["BSpace", "Backspace"], Code::Byte(0x7f)),
    (&["Up"], Code::Cursor('A')),
    (&["Down"], Code::Cursor('B')),
    (&["Right"], Code::Cursor('C')),
    (&["Left"], Code::Cursor('D')),
    (&["Home"], Code::Cursor('H')),
    (&["End"], Code::Cursor('F')),
    (&["Insert", "IC"], Code::Tilde(2)),
    (&["Delete", "DC"], Code::Tilde(3)),
    (&["PageUp", "PgUp", "PPage"], Code::Tilde(5)),
    (&["PageDown", "PgDn", "NPage"], Code::Tilde(6)),
    (&["F1"], Code::Function('P')),
    (&["F2"], Code::Function('Q')),
    (&["F3"], Code::Function('R')),
    (&["F4"], Code::Function('S')),
    (&["F5"], Code::Tilde(15)),
    (&["F6"], Code::Tilde(17)),
    (&["F7"], Code::Tilde(18)),
    (&["F8"], Code::Tilde(19)),
    (&["F9"], Code::Tilde(20)),
    (&["F10"], Code::Tilde(21)),
    (&["F11"], Code::Tilde(23)),
    (&["F12"], Code::Tilde(24)),
];

const SHIFT: u8 = 1;
const META: u8 = 2;
const CONTROL: u8 = 4;

pub(super) fn encode(key: &str, application_cursor: bool) -> Result<String, String> {
    try_encode(key, application_cursor).ok_or_else(|| {
        let names: Vec<&str> = KEYS.iter().map(|(names, _)| names[0]).collect();
        format!(
            "{key:?} is not a key that a terminal can send; a key is one character or one of {}, BTab, \
             after any of C-, M- and S-; text goes through `type_text`",
            names.join(", ")
        )
    })
}

fn try_encode(key: &str, application_cursor: bool) -> Option<String> {
    let (mut name, mut modifiers) = (key, 0);
    while let [prefix, b'-', _, ..] = name.as_bytes() {
        modifiers |= match prefix.to_ascii_uppercase() {
            b'S' => SHIFT,
            b'M' => META,
            b'C' => CONTROL,
            _ => return None,
        };
        name = &name[2..];
    }
    if name.eq_ignore_ascii_case("BTab") {
        (name, modifiers) = ("Tab", modifiers | SHIFT);
    }
    let is_named = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let character = match KEYS
        .iter()
        .find(|(names, _)| is_named(names))
        .map(|key| key.1)
    {
        None => name.parse().ok()?,
        Some(Code::Byte(byte)) => char::from(byte),
        Some(Code::Tilde(n)) if modifiers == 0 => return Some(format!("\x1b[{n}~")),
        Some(Code::Tilde(n)) => return Some(format!("\x1b[{n};{}~", modifiers + 1)),
        Some(Code::Cursor(c)) if modifiers == 0 && !application_cursor => {
            return Some(format!("\x1b[{c}"));
        }
        Some(Code::Cursor(c) | Code::Function(c)) if modifiers == 0 => {
            return Some(format!("\x1bO{c}"));
        }
        Some(Code::Cursor(c) | Code::Function(c)) => {
            return Some(format!("\x1b[1;{}{c}", modifiers + 1));
        }
    };
    let plain = match (modifiers & !META, character) {
        (0, _) => character.to_string(),
        (SHIFT, '\t') => "\x1b[Z".into(),
        (SHIFT, 'a'..='z') => character.to_ascii_uppercase().into(),
        (CONTROL, '?') => "\x7f".into(),
        (CONTROL, ' ' | '@'..='_' | 'a'..='z') => char::from(character as u8 & 0x1f).into(),
        _ => return None,
    };
    Some(if modifiers & META == 0 {
        plain
    } else {
        format!("\x1b{plain}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_is_a_key_or_is_refused_and_the_order_of_modifiers_is_free() {
        let mut rng = fastrand::Rng::with_seed(10);
        let pieces = [
            "C-", "M-", "S-", "-", "a", "é", "?", "Up", "F5", "BTab", "Enter",
        ];
        let mut outcomes = [0, 0];
        for _ in 0..2000 {
            let (name, mode) = (crate::samples::text(&mut rng, &pieces, 3), rng.bool());
            let bytes = try_encode(&name, mode);
            assert!(
                bytes.as_ref().is_none_or(|bytes| !bytes.is_empty()),
                "{name:?}"
            );
            let [one, other] =
                ["C-M-", "M-C-"].map(|both| try_encode(&format!("{both}{name}"), mode));
            assert_eq!(one, other, "{name:?}");
            outcomes[usize::from(bytes.is_some())] += 1;
        }
        assert!(outcomes.iter().all(|&count| count > 300), "{outcomes:?}");
    }
}
