"""The fault-recovery study: quotient-Fisher causal retraction (QFCR) against three controls."""
