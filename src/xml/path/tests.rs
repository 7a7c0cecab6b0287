use super::*;

fn parse(text: &str) -> Result<Path, PathError> {
    Path::parse(text, |prefix| (prefix == "p").then_some("urn:p"))
}

#[test]
fn spellings_of_one_path_are_equal() {
    for (short, long) in [
        (
            "/p:A/B",
            "/*[local-name()='A' and namespace-uri()='urn:p']/*[local-name()='B' and namespace-uri()='']",
        ),
        ("/*:A/@*:id", "/*[local-name()='A']/@*[local-name()='id']"),
        (
            "p:A",
            "* [ namespace-uri( . ) = \"urn:p\" ] [ local-name(.) = 'A' ]",
        ),
        ("*:A[2]", "*[local-name()='A'][position()='2']"),
        ("*:A[1]", "*[local-name()='A' and position()='1']"),
        ("A[2][@k='v']", "A[@k='v' and position()=2]"),
        ("A[@*:k='it''s']", "A[@*[local-name()='k']=\"it's\"]"),
        ("p:A/B", "./Q{urn:p}A/./Q{}B"),
        (".//text()", " .// text ( ) "),
    ] {
        assert_eq!(parse(short).unwrap(), parse(long).unwrap(), "{long}");
    }
}

#[test]
fn display_gives_back_what_was_written() {
    for text in [
        ".",
        "@a",
        "text()",
        "//@*",
        ".//A",
        "/p:A//p:*/*/@xml:lang",
        "A[@k][3][@p:k='''']",
        "text/count/and/or",
        "Q{}*",
        "*:A[namespace-uri()='}']",
        "Größe/a.b-c",
    ] {
        let path = parse(text).unwrap();
        assert_eq!(path.to_string(), text);
        assert_eq!(format!("{path:#}").parse(), Ok(path));
    }
}

#[test]
fn what_is_beyond_the_subset_is_refused_by_name() {
    for (text, at, says) in [
        ("A/../B", "..", "parent step"),
        (
            "A/following-sibling::B",
            "following-sibling",
            "axis `following-sibling::`",
        ),
        ("A | B", "|", "union"),
        ("A[last()]", "last", "`last()`"),
        ("A[position()>1]", ">", "operator `>`"),
        ("A[@a!='x']", "!=", "operator `!=`"),
        ("A[@a='x' or @b]", "or", "operator `or`"),
        ("A[contains(@a,'x')]", "contains", "`contains()`"),
        ("A[B='x']", "B", "child element"),
        ("A[.='x']", ".", "element's text"),
        ("A[@a=$v]", "$", "variable"),
        ("A[@a=1]", "1", "in quotes"),
        ("(//A)[1]", "(", "parentheses"),
        ("A/comment()", "comment", "`comment()`"),
        ("count(A)", "count", "whole expression"),
        ("A/text()[1]", "[", "predicate on text()"),
        ("@a/B", "/", "nothing can follow"),
        ("@a[1]", "1", "predicate on an attribute"),
        ("A[0]", "0", "from 1"),
        ("q:A", "q", "unknown prefix `q`"),
        (
            "*[2][local-name()='A']",
            "local-name()='A'",
            "after a position",
        ),
        ("A[local-name()='B']", "local-name()='B'", "never match"),
        (
            "*[local-name()='p:A']",
            "local-name()='p:A'",
            "cannot be a local name",
        ),
        ("A[@a='x]", "'x]", "never closed"),
        ("/@a", "/@a", "root element"),
        ("A/", "", "ends here"),
        ("", "", "ends here"),
    ] {
        let error = parse(text).unwrap_err();
        assert_eq!(&text[error.span()], at, "{text}: {error}");
        assert!(error.to_string().contains(says), "{text}: {error}");
    }
}

#[test]
fn an_absolute_path_must_name_its_root() {
    let relative = |text| parse(text).unwrap().relative_to("urn:p", "A");
    for text in ["B/@c", "/p:A/B/@c", "/*:A[1]/B/@c", "/*/B/@c"] {
        assert_eq!(relative(text), parse("B/@c").ok(), "{text}");
    }
    for text in ["/A/B", "/p:Z/B", "//p:A/B", "/p:A[2]/B", "//@c"] {
        assert_eq!(relative(text), None, "{text}");
    }
}

#[test]
fn plain_paths_and_their_field_names() {
    for (text, field) in [
        ("p:Customer/p:Zip", "Customer.Zip"),
        ("/p:Order/Item[2]/@sku", "Item[2].sku"),
        ("*:Party[@role='buyer']/Id", "Party.Id"),
        (".", ""),
    ] {
        let path = parse(text).unwrap();
        assert!(path.is_plain());
        assert_eq!(path.field_name(), field);
    }
    for text in ["A//B", "A/*", "@*", "A/text()", ".//@a"] {
        assert!(!parse(text).unwrap().is_plain(), "{text}");
    }
}
