// Package embeddings is a client for an OpenAI-compatible embeddings endpoint,
// such as that of Ollama or llama.cpp:
//
//	client, err := embeddings.New("http://127.0.0.1:11434/v1", "all-minilm", "")
//	p, err := peer.Open(ctx, dir, peer.WithEmbedder(client))
//
// It contacts only the URL that it is given, and follows no redirect.
package embeddings
