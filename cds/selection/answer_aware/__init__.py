"""`retriever=answer_aware`: retrieve examples whose answers have the shape that a question needs."""
