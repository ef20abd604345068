//! A C program that builds an object graph and calls the function on it.

use crate::Plan;
use std::fmt::Write;
use unmaze_executor::shapes::{Graph, Link, Origin, Sort};
use unmaze_ir::SymbolId;

const BYTES_PER_LINE: usize = 24;

const HELPERS: &str = r#"
#ifdef __cplusplus
struct unmaze_pointer {
  void *address;
  template <class T> operator T *() { return (T *)address; }
  template <class T> operator T &() { return *(T *)address; }
};
#define UNMAZE_POINTER(at) unmaze_pointer{*(void **)(at)}
#else
#define UNMAZE_POINTER(at) (*(void **)(at))
#endif

static char *unmaze_set(void *object, const char *bytes, unsigned long size) {
  return (char *)__builtin_memcpy(object, bytes, size);
}

static void unmaze_link(char *at, void *target) { __builtin_memcpy(at, &target, sizeof target); }
"#;

/// Bytes as the literals of one C string.
fn literal(bytes: &[u8]) -> String {
    let line = |bytes: &[u8]| format!("\"{}\"", bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>());
    if bytes.is_empty() {
        line(bytes)
    } else {
        bytes.chunks(BYTES_PER_LINE).map(line).collect::<Vec<_>>().join("\n      ")
    }
}

/// Names come from the program's debug information, and must not become code.
fn plain(name: &str) -> String {
    name.chars().filter(|&letter| letter.is_alphanumeric() || "_$. *".contains(letter)).collect()
}

impl Plan {
    /// It includes the function's source file, so that static names can be used.
    pub fn harness(&self, graph: &Graph) -> String {
        let file: String =
            self.file.to_string_lossy().chars().filter(|&letter| letter != '"' && !letter.is_control()).collect();
        let mut text = format!(
            "// Calls `{}` on an input that unmaze made up. No real caller need ever pass it.\n\
             // Build this in place of the file that it includes, with -fsanitize=address.\n\
             #undef main\n#define main unmaze_original_main\n#include \"{file}\"\n{HELPERS}\nstatic char *unmaze_nodes[{}];\n",
            plain(&self.name),
            graph.nodes.len()
        );
        let pointed_to = graph
            .nodes
            .iter()
            .flat_map(|node| &node.links)
            .filter_map(|link| if let Link::Function(stub) = link.1 { Some(stub) } else { None });
        let called = graph
            .nodes
            .iter()
            .filter_map(|node| if let Origin::Result(stub) = node.origin { Some(stub) } else { None });
        let stubs: std::collections::BTreeSet<_> = pointed_to.chain(called).collect();
        stubs.into_iter().for_each(|stub| self.write_stub(&mut text, graph, stub));
        let mut body = String::new();
        for (number, node) in graph.nodes.iter().enumerate() {
            let size = node.bytes.len();
            let object = match node.origin {
                Origin::Global(symbol) if self.visible.contains(&symbol) => {
                    format!("(void *)&{}", plain(self.name_of(symbol)))
                }
                Origin::Global(symbol) if self.external.contains(&symbol) => {
                    _ = writeln!(
                        text,
                        "extern char unmaze_variable{number}[] __asm__(\"{}\");",
                        plain(self.name_of(symbol))
                    );
                    format!("unmaze_variable{number}")
                }
                Origin::Global(symbol) => {
                    format!("/* `{}` cannot be set from here. */ __builtin_malloc({size})", plain(self.name_of(symbol)))
                }
                _ => format!("__builtin_malloc({size})"),
            };
            _ = writeln!(
                body,
                "  unmaze_nodes[{number}] = unmaze_set({object},\n      {}, {size});",
                literal(&node.bytes)
            );
        }
        for (number, node) in graph.nodes.iter().enumerate() {
            for &(at, link) in &node.links {
                let target = match link {
                    Link::Node(target) => format!("unmaze_nodes[{target}]"),
                    Link::Function(stub) => format!("(void *)unmaze_stub{}", stub.0),
                };
                _ = writeln!(body, "  unmaze_link(unmaze_nodes[{number}] + {at}, {target});");
            }
        }
        let argument = |(at, ty): &(u32, String)| match ty.as_str() {
            "void *" => format!("UNMAZE_POINTER(unmaze_nodes[0] + {at})"),
            _ => format!("*({} *)(unmaze_nodes[0] + {at})", plain(ty)),
        };
        let arguments = self.arguments.iter().map(argument).collect::<Vec<_>>().join(", ");
        _ = write!(text, "\nstatic void unmaze_call(void) {{\n{body}  {}({arguments});\n}}\n", plain(&self.name));
        text + "\n#undef main\nint main(void) {\n  unmaze_call();\n  return 0;\n}\n"
    }

    /// It gives the results that the graph has, in turn. Its own name keeps it clear of the program's prototype.
    fn write_stub(&self, text: &mut String, graph: &Graph, stub: SymbolId) {
        let results = (0..).zip(&graph.nodes).filter(|(_, node)| node.origin == Origin::Result(stub));
        let numbers: String = results.map(|(number, _): (usize, _)| format!("{number}, ")).collect();
        let shape = self.entry.stubs.iter().find(|known| known.0 == stub).map(|known| self.entry.shape(known.1));
        let (size, first) = (shape.map_or(0, |shape| shape.size.min(16)), shape.and_then(|shape| shape.fields.first()));
        let ty = match first.map(|field| (field.sort, field.slot.size)) {
            Some((Sort::Float, 4)) => "float",
            Some((Sort::Float, _)) => "double",
            _ => "unsigned __int128",
        };
        let (name, id) = (plain(self.name_of(stub)), stub.0);
        _ = write!(
            text,
            "\n{ty} unmaze_stub{id}(void) __asm__(\"{name}\");\n{ty} unmaze_stub{id}(void) {{\n  \
             static const int results[] = {{{numbers}0}}, *next = results;\n  {ty} result = 0;\n  \
             if (*next) unmaze_set(&result, unmaze_nodes[*next++], {size} < sizeof result ? {size} : sizeof result);\n  return result;\n}}\n"
        );
    }
}
