"""How much Fisher information a rule's cells retain, with an error bar."""
