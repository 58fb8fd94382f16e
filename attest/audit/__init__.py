"""The auditor's tools: verify, replay, diff and report."""
