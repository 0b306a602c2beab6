"""Any model that transformers loads, as a summarizer or a captioner."""
