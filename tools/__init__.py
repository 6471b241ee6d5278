"""What is built on compiling: verify, estimate, report, tune and the conformance suite."""
