//! Examples as `.ktest` files.

use unmaze_executor::Example;
use unmaze_frontend::Ktest;

/// The program's own objects come first, so a reader that knows only those finds them in order.
pub fn ktest_of(example: &Example, arguments: &[Vec<u8>]) -> Ktest {
    let ours = [
        (Ktest::INPUT, example.input.as_slice()),
        (Ktest::ARGUMENT, &example.arguments),
        (Ktest::CHOICE, &example.choices),
        (Ktest::SCHEDULE, example.schedule.as_slice()),
    ];
    let ours = ours.into_iter().flat_map(|(name, values)| values.iter().map(move |bytes| (name.into(), bytes.clone())));
    Ktest { arguments: arguments.into(), objects: example.objects.iter().cloned().chain(ours).collect() }
}

/// The example in a file: a test's, or else its bytes as the input.
pub fn example_from(file: Vec<u8>) -> Example {
    let Ok(test) = Ktest::decode(&file) else { return Example { input: Some(file), ..Example::default() } };
    let mut example = Example::default();
    for (name, bytes) in test.objects {
        match name.as_str() {
            Ktest::INPUT => example.input = Some(bytes),
            Ktest::ARGUMENT => example.arguments.push(bytes),
            Ktest::CHOICE => example.choices.push(bytes),
            Ktest::SCHEDULE => example.schedule = Some(bytes),
            _ => example.objects.push((name, bytes)),
        }
    }
    example
}

/// The input that makes a fuzzed program do the same, if one can.
pub fn plain_input(example: &Example) -> Option<Vec<u8>> {
    match (&example.input, example.objects.as_slice()) {
        _ if !example.arguments.is_empty() || example.graph.is_some() => None,
        (Some(input), []) => Some(input.clone()),
        (None, objects @ [_, ..]) => Some(objects.iter().flat_map(|(_, bytes)| bytes).copied().collect()),
        _ => None,
    }
}
