// Package dashboard is the web page of a peer: plain files, with no build step and
// nothing loaded from elsewhere. It has no rights of its own, and shows what the
// HTTP API returns for the token that it is given.
package dashboard
