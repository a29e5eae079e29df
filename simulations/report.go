package simulations

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"
)

const (
	// reportedSlots is how many slots a report draws: those with the most values.
	reportedSlots = 6
	// colours is how many the page has for values. More are used again.
	colours = 8
)

//go:embed report.html
var reportPage string

var reportTemplate = template.Must(template.New("report").Funcs(template.FuncMap{"seconds": seconds}).Parse(reportPage))

// page is a report, laid out. Positions are percentages of the width.
type page struct {
	*Result
	Heading, Verdict, Omitted string
	Ticks, Faults             []mark
	Panels                    []panel
	Charts                    []chart
}

type mark struct {
	Left float64
	Text string
}

type panel struct {
	Title string
	Lanes []lane
}

type lane struct {
	Peer  string
	Spans []span
}

type span struct {
	Left, Width       float64
	Class, Text, When string
}

type chart struct {
	Title  string
	Peak   int
	Points string
}

// WriteHTML draws the run as one page that needs no script and no other file:
// who was cut off when, who believed what, and how far the peers were apart.
func (r *Result) WriteHTML(w io.Writer) error {
	p := page{Result: r, Heading: r.heading(), Verdict: r.verdict()}
	if t := r.trace; t != nil {
		// A margin, so that the state at the end has room for its label.
		axis := timeAxis(max(t.last+t.last/6, time.Second))
		p.Ticks = axis.ticks()
		for _, m := range r.Timeline {
			if m.Fault {
				p.Faults = append(p.Faults, mark{axis.at(m.At), m.Text})
			}
		}
		p.Panels = []panel{axis.panel("Who was cut off", t.peers, t.links)}
		for _, a := range t.contested() {
			p.Panels = append(p.Panels, axis.panel("Who believed what: "+a.String(), t.peers, t.beliefs[a]))
		}
		p.Charts = []chart{
			axis.chart("Divergence: slots that peers read differently", t.disputed),
			axis.chart("Divergence: peers whose log is not the commonest", t.astray),
		}
		if r.Peers > len(t.peers) || len(t.slots) > reportedSlots {
			p.Omitted = fmt.Sprintf("What was read is followed for the first %s and the first %s, and drawn for the %d most contested.",
				count(len(t.peers), "peer"), count(len(t.slots), "slot"), min(len(t.slots), reportedSlots))
		}
	}
	return reportTemplate.Execute(w, p)
}

// contested returns the slots that were read in the most ways.
func (t *trace) contested() []address {
	ways := map[address]int{}
	for a, lanes := range t.beliefs {
		values := map[string]bool{}
		for _, p := range slices.Concat(lanes...) {
			values[p.value] = true
		}
		ways[a] = len(values)
	}
	slots := slices.Clone(t.slots)
	slices.SortStableFunc(slots, func(a, b address) int { return cmp.Compare(ways[b], ways[a]) })
	return slots[:min(len(slots), reportedSlots)]
}

// timeAxis is the time that the width of the page stands for.
type timeAxis time.Duration

func (x timeAxis) at(t time.Duration) float64 { return float64(int(1e5*float64(t)/float64(x))) / 1e3 }

func (x timeAxis) ticks() (ticks []mark) {
	step := 100 * time.Millisecond
	for i := 0; time.Duration(x)/step > 10; i++ { // 1, 2, 5, 10 and so on
		step = step * [...]time.Duration{4, 5, 4}[i%3] / 2
	}
	for t := time.Duration(0); x.at(t) < 97; t += step {
		ticks = append(ticks, mark{x.at(t), fmt.Sprintf("%gs", t.Seconds())})
	}
	return ticks
}

func (x timeAxis) panel(title string, peers []string, lanes []series[string]) panel {
	classes := map[string]string{labelDown: "down", labelConnected: "plain", labelEmpty: "plain", labelNoRight: "barred"}
	fixed, p := len(classes), panel{Title: title}
	for i, points := range lanes {
		l := lane{Peer: peers[i]}
		for j, point := range points {
			end := time.Duration(x)
			if j+1 < len(points) {
				end = points[j+1].at
			}
			if classes[point.value] == "" {
				classes[point.value] = fmt.Sprint("c", (len(classes)-fixed)%colours)
			}
			l.Spans = append(l.Spans, span{x.at(point.at), x.at(end - point.at), classes[point.value], point.value, seconds(point.at)})
		}
		p.Lanes = append(p.Lanes, l)
	}
	return p
}

func (x timeAxis) chart(title string, points series[int]) chart {
	c := chart{Title: title}
	for _, p := range points {
		c.Peak = max(c.Peak, p.value)
	}
	var path strings.Builder
	y := 100
	for _, p := range points {
		fmt.Fprintf(&path, "%g,%d ", x.at(p.at), y)
		y = 100 - 100*p.value/max(c.Peak, 1)
		fmt.Fprintf(&path, "%g,%d ", x.at(p.at), y)
	}
	c.Points = fmt.Sprintf("0,100 %s100,%d 100,100", path.String(), y)
	return c
}
