//! Seeded random programs of two bytes, against native runs on all their inputs.

use super::{explore, list};
use crate::support::Scratch;
use std::collections::BTreeMap;

struct Writer(fastrand::Rng);

impl Writer {
    fn pick<'a>(&mut self, items: &[&'a str]) -> &'a str {
        items[self.0.usize(..items.len())]
    }

    fn expression(&mut self, depth: u32) -> String {
        let mut operand = || self.expression(depth.saturating_sub(1));
        let (a, b) = if depth == 0 { Default::default() } else { (operand(), operand()) };
        match self.0.u32(if depth == 0 { 0..2 } else { 2..8 }) {
            0 => self.pick(&["a", "b", "x", "y"]).into(),
            1 => format!("{}u", self.0.u8(..)),
            2 => format!("cells.bytes[{a} % 8]"),
            3 => format!("(unsigned)cells.halves[{a} % 4]"),
            4 => format!("({a} {} ({b} % 7 + 1))", self.pick(&["<<", ">>", "/", "%"])),
            _ => format!("((unsigned){a} {} {b})", self.pick(&["+", "-", "^", "&", "|"])),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let (a, b) = (self.expression(2), self.expression(1));
        match self.0.u32(if depth == 0 { 0..3 } else { 1..6 }) {
            0 => format!("{} = {a};\n", self.pick(&["x", "y"])),
            1 => format!("cells.bytes[{b} % 8] = {a};\n"),
            2 => format!("cells.halves[{b} % 4] = {a};\n"),
            3 => format!(
                "switch ({b} % 5) {{ case 0: case 3: {} case 1: {} break; }}\n",
                self.statement(0),
                self.statement(0)
            ),
            _ => {
                let (relation, then, otherwise) =
                    (self.pick(&["<", "==", ">="]), self.statement(depth - 1), self.statement(depth - 1));
                format!("if ((unsigned char){a} {relation} (unsigned char){b}) {{ {then} }} else {{ {otherwise} }}\n")
            }
        }
    }

    /// Its exit status is one of four, and each is a branch of its own.
    fn program(&mut self) -> String {
        let (body, result): (String, _) = ((0..4).map(|_| self.statement(2)).collect(), self.expression(2));
        format!(
            "#include <stdio.h>
            void klee_make_symbolic(void *, unsigned long, const char *);
            static int run(unsigned a, unsigned b) {{
              unsigned x = a, y = 3;
              union {{ unsigned char bytes[8]; unsigned short halves[4]; }} cells = {{{{1, 2, 3, 4, 5, 6, 7, 8}}}};
              {body}
              switch (({result} + x + y) % 4) {{ case 0: return 0; case 1: return 1; case 2: return 2; }}
              return 3;
            }}
            int main(void) {{
            #ifdef NATIVE
              for (unsigned both = 0; both < 65536; both++) putchar('0' + run(both >> 8, both & 255));
            #else
              unsigned char bytes[2];
              klee_make_symbolic(bytes, 2, \"bytes\");
              switch (run(bytes[0], bytes[1])) {{ case 0: return 0; case 1: return 1; case 2: return 2; }}
              _Exit(3);
            #endif
            }}"
        )
    }
}

#[test]
fn the_paths_divide_the_inputs_as_native_runs_do() {
    let scratch = Scratch::default();
    for seed in 0..8 {
        let path = scratch
            .write("random.c", format!("#include <stdlib.h>\n{}", Writer(fastrand::Rng::with_seed(seed)).program()));
        let native = scratch.build_plain(path.to_str().unwrap(), &["-DNATIVE", "-w"]);
        let statuses: Vec<u64> =
            scratch.run(&native, &[]).stdout.bytes().map(|digit| u64::from(digit - b'0')).collect();
        let mut expected = BTreeMap::new();
        statuses.iter().for_each(|&status| *expected.entry(status).or_insert(0) += 1);
        for merging in ["--without", "--with"] {
            let (answer, mut found) =
                (explore(&scratch, &["--count", merging, "merge", "--cflags=-w", "random.c"]), BTreeMap::new());
            assert_eq!(answer["verdict"], "safe", "seed {seed} {merging} merge: {}", answer["incomplete"]);
            for path in list(&answer, "path_list") {
                let example = usize::from_str_radix(path["example"][0]["hex"].as_str().unwrap(), 16).unwrap();
                assert_eq!(path["status"], statuses[example], "seed {seed} {merging} merge");
                *found.entry(statuses[example]).or_insert(0) += path["inputs"].as_u64().unwrap();
            }
            if merging == "--without" {
                assert_eq!(found, expected, "seed {seed}");
            }
            assert_eq!(found.values().sum::<u64>(), 65536, "seed {seed} {merging} merge");
        }
    }
}
