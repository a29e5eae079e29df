// Package httpapi serves a peer over HTTP. It turns requests into calls on the
// agent that their token names, and errors into problems; the rules are below it.
//
// A feature is one file with a function that registers its routes with get, post
// and route, and one line in features. Those helpers see to the token, strict
// decoding, errors and the OpenAPI document. A new kind of error is one row in
// kinds. The exported request and reply types are also the command line's.
package httpapi
