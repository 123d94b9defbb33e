//! What expressions mean, and how mistakes in them are reported.

use super::*;

#[test]
fn every_axis_operator_and_function_agrees_with_xmllint() {
    for line in include_str!("xpath.tsv").lines().skip(1) {
        let (xpath, expected) = line.split_once('\t').unwrap();
        let found = parsed(&ask(include_str!("library.xml"), xpath).unwrap());
        let describe =
            |entry: &Value| format!("{}={}", entry["name"].as_str().unwrap_or(""), entry["value"].as_str().unwrap());
        let found: Vec<_> = found.as_array().unwrap().iter().map(describe).collect();
        assert_eq!(found, serde_json::from_str::<Vec<String>>(expected).unwrap(), "{xpath}");
    }
}

#[test]
fn the_specification_wins_where_libxml2_departs_from_it() {
    let xml = "<a x='1'>t<![CDATA[u]]><b/></a>";
    for (xpath, expected) in [
        ("100000 * 1000000", "100000000000"),
        ("number('-')", "NaN"),
        ("/a/text()", "tu"),
        ("count(//@x/following::b)", "1"),
    ] {
        assert_eq!(values(xml, xpath), [expected], "{xpath}");
    }
}

#[test]
fn a_name_means_what_it_would_on_the_node() {
    let xml = "<r xmlns='urn:d' xmlns:d='urn:d' xmlns:x='urn:x' xmlns:y='urn:x' k='0' x:k='1'>\
               <v>a</v><d:v>b</d:v><x:v>c</x:v><y:v>d</y:v><v xmlns=''>e</v><z:v>f</z:v></r>";
    for (xpath, expected) in [
        ("/r/v", "abe"),
        ("//d:v", "ab"),
        ("//x:v", "cd"),
        ("//y:*", "cd"),
        ("//z:v", "f"),
        ("/r/@k", "0"),
        ("/r/@y:k", "1"),
        ("/r/@d:k", ""),
        ("count(/r/@*)", "2"),
        ("count(/r/v[3]/namespace::*)", "4"),
    ] {
        assert_eq!(values(xml, xpath).concat(), expected, "{xpath}");
    }
    assert!(refusal(xml, "//q:v").contains("does not declare the prefix `q`"));
}

#[test]
fn a_mistake_is_refused_with_its_column() {
    for (xpath, column, problem) in [
        ("//a[", 5, "expected a name or a value, found the end"),
        ("//a[1", 6, "expected `]`, found the end"),
        ("//é b", 5, "expected an operator or the end, found `b`"),
        ("a order", 3, "expected an operator or the end, found `order`"),
        ("//a[@b='c]", 8, "this quote is never closed"),
        ("//a[ends-with(., 'x')]", 5, "XPath 1.0 has no function `ends-with()`"),
        ("//a/string()", 5, "in XPath 1.0 `string()` cannot be a step; write string(path)"),
        ("sideways::a", 1, "there is no axis `sideways`"),
        ("count()", 1, "`count()` takes 1 argument, not 0"),
        ("count('a')", 7, "`count()` needs nodes, such as a path selects"),
        ("a | 1", 5, "`|` needs nodes, such as a path selects"),
        ("$v", 1, "a query has no variables; write the value in its place"),
    ] {
        assert_eq!(refusal(SHOP, xpath), format!("invalid XPath at column {column} of `{xpath}`: {problem}"));
    }
}
