//! The kinds of file that people have, and the ways in which they are broken.

use super::*;

const POM: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0
                             maven-4.0.0.xsd">
  <version>4.10</version>
  <dependencies>
    <dependency><artifactId>junit</artifactId><version>5.1</version></dependency>
  </dependencies>
</project>"#;

const SVG: &str = r##"<?xml version="1.0" standalone="no"?>
<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" [<!ENTITY ns_svg "http://www.w3.org/2000/svg">]>
<svg xmlns="&ns_svg;" xmlns:xlink="http://www.w3.org/1999/xlink"><g><path d="M0 0
L1 1"/><use xlink:href="#a" /></g><text>a&nbsp;b</text></svg>"##;

const CSPROJ: &str = "\u{FEFF}<Project Sdk=\"Microsoft.NET.Sdk\">\r\n  <ItemGroup Condition=\"'$(Os)' > '1'\">\r\n    \
                      <PackageReference Include=\"Xunit\" Version=\"2.10\" />\r\n  </ItemGroup>\r\n\
                      <Notes>a\r\nb\rc</Notes></Project>\r\n";

const RSS: &str = "<rss><channel><item><description><![CDATA[<p>Fish & chips]]]]><![CDATA[></p>]]></description>\
                   <title>[1] caf&#233; &#x1F600; &lt;3</title></item></channel></rss>";

const ENTITIES: &str = r#"<!DOCTYPE a [
  <!-- it's a comment with <!ENTITY name "wrong"> -->
  <!ELEMENT a (#PCDATA|b)*>
  <!ATTLIST a kind (x|y) "x" tokens NMTOKENS #IMPLIED>
  <!ENTITY name "Ann > Bo"> <!ENTITY name "ignored">
  <!ENTITY sign "<b by='&name;'>&name;&#38;#60;</b>">
  <!ENTITY % more "<!ENTITY late 'late'>"> %more;
  <!ENTITY outside SYSTEM "outside.txt">
]><a tokens=" p  q " tab="1&#9;2	3">&sign;<c>&late;</c><d>&outside;</d></a>"#;

#[test]
fn real_files_answer_real_questions() {
    for (xml, xpath, expected) in [
        (POM, "/project/version", "4.10"),
        (POM, "//dependency[artifactId='junit']/version/text()", "5.1"),
        (POM, "substring-before(/*/@xsi:schemaLocation, ' ')", "http://maven.apache.org/POM/4.0.0"),
        (SVG, "//path/@d", "M0 0 L1 1"),
        (SVG, "//use/@xlink:href", "#a"),
        (SVG, "namespace-uri(/svg)", "http://www.w3.org/2000/svg"),
        (SVG, "//text", "a&nbsp;b"),
        (CSPROJ, "//PackageReference[@Include='Xunit']/@Version", "2.10"),
        (CSPROJ, "//@Condition", "'$(Os)' > '1'"),
        (CSPROJ, "//Notes", "a\nb\nc"),
        (RSS, "//description/text()", "<p>Fish & chips]]></p>"),
        (RSS, "//title", "[1] café 😀 <3"),
        (ENTITIES, "/a/b", "Ann > Bo<"),
        (ENTITIES, "/a/b/@by", "Ann > Bo"),
        (ENTITIES, "/a/c", "late"),
        (ENTITIES, "/a/d", "&outside;"),
        (ENTITIES, "/a/@tokens", "p q"),
        (ENTITIES, "/a/@tab", "1\t2 3"),
    ] {
        assert_eq!(values(xml, xpath), [expected], "{xpath}");
    }
}

#[test]
fn an_element_carries_the_line_where_it_starts() {
    for (xml, xpath, line) in [(POM, "/*", 2), (POM, "//dependency", 8), (CSPROJ, "//PackageReference", 3)] {
        assert_eq!(parsed(&ask(xml, xpath).unwrap())[0]["line"], line);
    }
}

#[test]
fn declared_encodings_are_read() {
    let declaring = |label: &str| format!("<?xml version='1.0' encoding='{label}'?><a>é</a>");
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for bytes in [
        declaring("ISO-8859-1").chars().map(|character| character as u8).collect(),
        utf16(&format!("\u{FEFF}{}", declaring("UTF-16")), u16::to_le_bytes),
        utf16("\u{FEFF}<a>é</a>", u16::to_be_bytes),
        utf16(&declaring("UTF-16"), u16::to_le_bytes),
        declaring("utf-16").into_bytes(),
    ] {
        assert_eq!(values(bytes, "/a"), ["é"]);
    }
    assert!(refusal(declaring("EBCDIC"), "/a").contains("`EBCDIC` is not supported"));
    assert!(refusal(b"<a>\n caf\xE9</a>", "/a").contains("line 2, column 5: the bytes here are not valid UTF-8"));
}

#[test]
fn a_token_may_be_split_between_chunks_at_any_byte() {
    let tail = "<b k=\"é\">é\r\n&amp;\u{FEFF}]]<![CDATA[x]]><!--c--></b><c/></a>";
    for shift in 0..tail.len() {
        let xml = format!("<a>{}{tail}", " ".repeat((67 << 10) - 3 - shift));
        assert_eq!(values(xml, "concat(//@k, //b, //comment(), count(//c))"), ["éé\n&\u{FEFF}]]xc1"]);
    }
}

#[test]
fn malformed_xml_is_refused_with_line_and_column() {
    for (xml, line, column, problem) in [
        ("", 1, 1, "no root element"),
        ("\n {}", 2, 2, "text before the root"),
        ("<a/>x", 1, 5, "text after the root"),
        ("<a/>\n<b/>", 2, 1, "`<b>` is a second root"),
        ("<a>\n<b></a>", 2, 4, "`</a>` comes before `<b>` of line 2 is closed"),
        ("<a><b/>", 1, 8, "ends before `<a>` of line 1 is closed"),
        ("<a/></a>", 1, 5, "`</a>` closes nothing"),
        ("<a><b", 1, 4, "tag not closed"),
        ("<a>1 < 2</a>", 1, 6, "write `<` as `&lt;`"),
        ("<a>é & b</a>", 1, 6, "`&` must start a reference"),
        ("<a>&nbsp;</a>", 1, 4, "`&nbsp;` is not declared"),
        ("<a>&#xFFFE;</a>", 1, 4, "not a character"),
        ("<a>\u{1}</a>", 1, 4, "U+0001"),
        ("<a>x]]></a>", 1, 5, "`]]>` in text"),
        ("<a><!-- a -- b --></a>", 1, 11, "cannot hold `--`"),
        ("<a><![CDATA[x</a>", 1, 4, "CDATA not closed"),
        ("<a\n b=1/>", 2, 4, "must be in quotes"),
        ("<a b='1'c='2'/>", 1, 9, "a space must come before `c`"),
        ("<a b='<'/>", 1, 4, "`<` in an attribute value"),
        ("<a b='x&y'/>", 1, 4, "`&` must start a reference"),
        ("<a><b c='1' c='2'/></a>", 1, 4, "`c` is given twice"),
        ("<!---->\n<?xml version='1.0'?><a/>", 2, 1, "must be the first thing"),
        ("<?xml version='1.0' charset='latin1'?><a/>", 1, 1, "the XML declaration is written"),
        ("<a/><!DOCTYPE a>", 1, 5, "one DOCTYPE"),
        ("<!DOCTYPE a [\n<!ENTITY e>]><a/>", 2, 11, "DOCTYPE has a mistake"),
        ("<!DOCTYPE a [<!ENTITY e '<b>'>]><a>&e;</b></a>", 1, 36, "`&e;` is not well-formed"),
    ] {
        let message = refusal(xml, "/*");
        assert!(
            message.contains(&format!("line {line}, column {column}: ")) && message.contains(problem),
            "{xml}: {message}"
        );
    }
}
