// Package hlc is a hybrid logical clock: its stamps stay close to physical
// time, yet an event is stamped later than the events that its clock observed,
// even when the machines' clocks disagree.
//
// One wrong clock cannot drag the others along. A stamp more than [MaxSkew]
// ahead is not followed, and a clock that was set far ahead and then corrected
// returns to the present. The price is that stamps follow causality only among
// clocks within MaxSkew of each other. Where order must hold regardless, stamp
// a write with the later of [Clock.Now] and the [Timestamp.Next] of what it
// replaces.
package hlc
