"""`attest diff`: how two bundles, results, receipts or images differ."""
