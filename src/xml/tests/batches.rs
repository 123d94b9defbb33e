//! Evaluating a document in batches gives what evaluating it whole does.

use super::*;
use crate::xml::query::in_batches;

fn random_path(random: &mut Random) -> String {
    let mut path = String::new();
    for _ in 0..=random.below(3) {
        path += random.pick(&["/", "//", "//"]);
        path += random.pick(&[
            "a",
            "a",
            "b",
            "*",
            "*",
            "p:a",
            "node()",
            "self::a",
            "descendant::b",
            "descendant-or-self::*",
        ]);
        for _ in 0..random.below(4) / 2 + random.below(4) / 3 {
            path += random.pick(&[
                "[@x]",
                "[@x='1']",
                "[not(@y)]",
                "[b]",
                "[not(c)]",
                "[.='1']",
                "[1]",
                "[last()]",
                "[.//c/@x]",
                "[name()='b']",
                "[lang('en')]",
                "[string-length()>2]",
                "[../b]",
                "[@x=/a/b/@x]",
                "[(b|c)[2]]",
                "[following-sibling::a]",
            ]);
        }
    }
    path + random.pick(&["", "", "", "/text()", "//text()", "/@x", "//@*", "/comment()", "/.."])
}

#[test]
fn batches_of_any_size_give_the_same_answer() {
    let mut random = Random(1);
    for _ in 0..40 {
        let xml = random.document();
        for _ in 0..40 {
            let path = random_path(&mut random);
            let xpath = match random.below(8) {
                0 => format!("count({path})"),
                1 => format!("({path})[position() > 2]"),
                2 => format!("{path} | {}", random_path(&mut random)),
                _ => path,
            };
            let job = Job { budget: [1_000, 1 << 20][random.below(2)], ..job(&xml) };
            let answer = |weight| in_batches(xml.as_bytes(), &asking(&xpath), &job, weight).unwrap();
            assert_eq!(answer(random.below(60)), answer(usize::MAX), "{xpath} on {xml}");
        }
    }
}

#[test]
fn a_match_longer_than_the_reply_is_cut_alike() {
    let little_text = format!("<catalog><in>first{}last</in>outside</catalog>", "<e n='1'/>".repeat(500));
    for xml in [catalog(500), little_text] {
        let job = Job { budget: 1_000, ..job(&xml) };
        for xpath in ["/catalog", "//*", "(//*)[position() > 1]"] {
            let answer = |weight| in_batches(xml.as_bytes(), &asking(xpath), &job, weight).unwrap();
            assert_eq!(answer(0), answer(usize::MAX), "{xpath}");
        }
    }
}

#[test]
fn only_downward_queries_run_on_a_file_too_large_to_hold() {
    let huge = Job { size: 1 << 40, ..job(SHOP) };
    let run = |xpath| query(SHOP.as_bytes(), &asking(xpath), &huge);
    for xpath in ["//a", "//a[@b='c']/d/text()", "//*[b>1]", "//a/b[1]", "count(//a)", "(//a)[3]", "//a|//@b"] {
        assert!(run(xpath).is_ok(), "{xpath}");
    }
    for xpath in ["/", "//a/..", "//a[1]", "sum(//a)", "//a[b=//c]", "(//a)[last()]"] {
        assert!(run(xpath).unwrap_err().to_string().contains("256 MiB"), "{xpath}");
    }
}
