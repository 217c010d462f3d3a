from tellmore.scoring import evaluate_module


class EmbeddingSimilarity(evaluate_module.ScorerMetric):
    """The mean cosine between the sentence embeddings of a prediction and of its references."""

    metric = "embedding_similarity"
    citation_text = "Reimers and Gurevych 2019, Sentence-BERT: Sentence Embeddings using Siamese BERT-Networks"
