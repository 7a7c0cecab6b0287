//! What `compare = "sql"` does to a string.

/// Maps the cases of a letter to one character. One character never becomes two, so `_` in a
/// pattern means the same under either comparison.
pub(crate) fn fold_char(letter: char) -> char {
    fn only(mut mapped: impl ExactSizeIterator<Item = char>) -> Option<char> {
        mapped.next().filter(|_| mapped.len() == 0)
    }
    // The dotless i is a letter of its own, though its capital is `I`.
    if letter.is_ascii() || letter == 'ı' {
        return letter.to_ascii_lowercase();
    }
    // Going through the capital unites letters with two small forms, such as sigma.
    let capital = only(letter.to_uppercase()).unwrap_or(letter);
    only(capital.to_lowercase()).unwrap_or(letter)
}

/// The characters of `text` with no case and no trailing spaces.
pub(crate) fn folded(text: &str) -> impl Iterator<Item = char> + Clone {
    text.trim_end_matches(' ').chars().map(fold_char)
}

/// Replaces `buffer` with [`folded`] of `text`.
pub(crate) fn fold_into(buffer: &mut String, text: &str) {
    buffer.clear();
    if text.is_ascii() {
        buffer.push_str(text.trim_end_matches(' '));
        buffer.make_ascii_lowercase();
    } else {
        buffer.extend(folded(text));
    }
}
