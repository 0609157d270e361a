"""Shows that check.py finds each kind of circle, and none where there is none."""

import tempfile
import unittest
from pathlib import Path

import check


def circles(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, source in files.items():
            path = Path(folder, name + ".rs")
            path.parent.mkdir(exist_ok=True)
            path.write_text(source)
        return check.circles(Path(folder))


class Check(unittest.TestCase):
    def test_each_way_to_name_another_file_counts(self):
        for back in [
            "use crate::a::A;",
            "use super::{a::{self, A as C}};",
            "use crate::a::*;",
            "use crate::Reexported;",
            "fn f() { let quote = '\"'; crate::a::f(\"\") }",
        ]:
            files = {"lib": "mod a; mod b; pub use a::Reexported;", "a": "use crate::b::B;", "b": back}
            self.assertIn("a circle of imports", " ".join(circles(files)), back)

    def test_a_parent_and_its_child_can_make_a_circle(self):
        files = {"lib": "mod a;", "a/mod": "mod b; fn f() { b::g() }", "a/b": "use super::f;"}
        self.assertEqual(len(circles(files)), 1)

    def test_folders_can_make_a_circle_where_files_do_not(self):
        files = {
            "lib": "mod a; mod b;",
            "a/mod": "pub mod top; pub mod bottom;",
            "a/top": "use crate::b::B;",
            "a/bottom": "",
            "b": "use crate::a::bottom::A;",
        }
        self.assertEqual(len(circles(files)), 1)

    def test_comments_text_tests_and_reexports_make_none(self):
        files = {
            "lib": "mod a; mod b; pub use b::B;",
            "a": "use crate::B;",
            "b": '// crate::a::A\nconst T: &str = r#"" crate::a::A"#;\n#[cfg(test)]\nmod tests {\n    use crate::a::A;\n}\n',
        }
        self.assertEqual(circles(files), [])

    def test_a_dependency_is_found_through_other_crates(self):
        root = Path(__file__).resolve().parents[2]
        found = check.forbidden_dependencies(root, "adit-hash", {"wgpu", "no-such-crate"})
        self.assertEqual(found, ["adit-hash must not depend on wgpu"])
