Suggestions[] suggestions
