#![no_main]

libfuzzer_sys::fuzz_target!(|record: &[u8]| {
    std::hint::black_box(settings::read_record(record));
});
