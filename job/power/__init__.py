"""The odds of each decision, from many throwaway seeds."""
