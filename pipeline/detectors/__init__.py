"""The engines behind `ocr` and `faces`, each imported only when it is chosen."""
