package search

import (
	"reflect"
	"testing"
	"time"
	"unicode/utf8"
)

func TestWhatMatches(t *testing.T) {
	for _, c := range []struct {
		query, text string
		want        bool
	}{
		{"Project_Alpha budget", "Project_Alpha has_budget", true},
		{"BUDGET alpha", "Project_Alpha has_budget", true},
		{"budget", "hasBudget", true},
		{"hasbudget", "hasBudget", true},
		{"cafe zurich", "Café in ZÜRICH", true},
		{"caf\u00e9", "cafe\u0301", true},
		{"strasse lodz", "Straße, Łódź", true},
		{"abc 12", "ＡＢＣ １２", true},
		{"ΟΔΟΣ", "οδός", true},
		{"deploying servers", "she deployed the server", true},
		{"go child", "the children went home", true},
		{"alice", "Alice’s desk", true},
		{"100000", "$100,000.", true},
		{"3.14", "about 3.14", true},
		{"example", "see example.com/a", true},
		{"预算", "项目的预算是十万元", true},
		{"猫", "我的猫很可爱", true},
		{"タワー", "東京タワーに行きました", true},
		{"ﾀﾜｰ", "東京タワーに行きました", true},
		{"go 言語", "Go言語で書く", true},
		{"서울", "서울에서 만나요", true},
		{"🚀", "launch 🚀", true},
		{"the who", "The Who", true},
		{"3", "3.14", false},
		{"算预", "项目的预算", false},
		{"がき", "かき", false},
		{"bud", "budget", false},
		{"alpha gamma", "alpha beta", false},
		{"?!", "?!", false},
	} {
		if got := Words(c.query)("", "", c.text); got != c.want {
			t.Errorf("%q in %q = %v", c.query, c.text, got)
		}
	}
}

func TestDatesInAQuery(t *testing.T) {
	for text, want := range map[string][]date{
		"on 8 may, 2023":        {{2023, time.May, 8}},
		"the 3rd of june":       {{0, time.June, 3}},
		"sept. 21st 2020":       {{2020, time.September, 21}},
		"in july 2023":          {{2023, time.July, 0}},
		"2024-02-29 or 2024/03": {{2024, time.February, 29}, {2024, time.March, 0}},
		"2024年5月6日":             {{2024, time.May, 6}},
		"during 2022":           {{year: 2022}},
		"may i ask june":        nil,
		"in marketing 5 decks":  nil,
	} {
		if got := readDates(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %v, want %v", text, got, want)
		}
	}
}

func FuzzWords(f *testing.F) {
	for _, seed := range []string{"a_b.c 1,2", "東京タワーfooBar", "\xff\xe3\x81", "31 feb 0000", "e\u0301\u200d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		words := (&Analyser{parts: true}).Split(text)
		readQuestion(text, words)
		for _, w := range words {
			if w.Stem == "" || !utf8.ValidString(w.Stem) {
				t.Fatalf("%q gives %+v", text, w)
			}
		}
		if len(telling(text)) > 0 && !Words(text)("", "", text) {
			t.Fatalf("%q does not match itself", text)
		}
	})
}
