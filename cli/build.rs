//! Lays the binary out so that a process touches few of its pages, which are most of an idle pod's memory.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // RocksDB's static initializers, and cold code, each go together and not among the rest.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,keep-text-section-prefix");
    // The loader reads every relocation. Packed, they take a fiftieth of the room.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
}
