package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEvaluations(t *testing.T) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "data")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	dialogue := file(`[{"conversation": {"session_1_date_time": "1:56 pm on 8 May, 2023", "session_1": [
		{"speaker": "Ann", "dia_id": "D1:1", "text": "I play the oboe"}]},
		"qa": [{"question": "Who plays oboe?", "evidence": ["D1:1"], "category": 4}, {"question": "Zebras?", "evidence": ["D1:1"], "category": 1},
		{"question": "Oboe?", "evidence": ["D1:1"], "category": 5}]}]`)
	answers, truth := "q,w,a\n", "q,t\n"
	for q := range strings.SplitSeq("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN", "") {
		answers, truth = answers+q+",good,yes\n"+q+",bad,no\n"+q+",worse,no\n", truth+q+",yes\n"
	}
	for want, args := range map[string][]string{
		"all 2 0.500 0.500":                          {"recall", dialogue},
		"mean 1.000 1.000 0.000":                     {"learn", file(answers), file(truth)},
		"without shortcuts: 2 stated and 1 inferred": {"closure", file("a\tin\tb\nb\tin\tc\na\tin\tc\n"), "in"},
		"recall, words and a vector":                 {"latency", "-facts", "500", "-vectors", "50", "-queries", "3"},
	} {
		var out strings.Builder
		if err := dispatch(t.Context(), args, &out, &out); err != nil || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("want %q in %q (%v)", want, out.String(), err)
		}
	}
	var out strings.Builder
	if err := liveFor(t.Context(), 1, &out); err != nil || !strings.Contains(out.String(), "(100.0%)") || !strings.Contains(out.String(), "7 of 7, short-term 100 of 100") {
		t.Errorf("%s (%v)", out.String(), err)
	}
}
