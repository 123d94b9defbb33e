# Run with `palisade policy test --full-access`.
- { action: edit, path: src/main.rs, expect: allow }
- { action: read, path: Cargo.lock, expect: allow }
- { action: edit, path: Cargo.lock, expect: deny }
- { action: read, path: target/debug/palisade, expect: deny }
- { action: edit, path: schema/palisade.cedarschema, expect: allow }
- { action: delete, path: schema/palisade.cedarschema, expect: deny }
- { action: edit, path: .palisade/tests.yaml, expect: deny }
- { action: read, path: examples/shop/secrets/payments.txt, expect: deny }
