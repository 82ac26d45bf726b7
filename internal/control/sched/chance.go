package sched

import "slices"

// couldEverFit reports whether a request would start if no task were running, now or at some later time.
func (p *pass) couldEverFit(r *request) bool {
	_, exists := p.chanceOf(r)
	return exists
}

// chanceOf finds a time at which a request would start if no task were running.
func (p *pass) chanceOf(r *request) (at int64, exists bool) {
	alone := r.clone()
	clear(alone.onNode)
	fitsAt := func(at int64) bool {
		empty := p.emptyRoomAt(at)
		if r.job.inPool() {
			allowed := empty.allowance(r, nil)
			return min(allowed.all, allowed.outside) >= r.atOnce+r.job.granted
		}
		alone.moveTo(at)
		return empty.fitsSomewhere(alone)
	}
	if now := p.now.UnixNano(); fitsAt(now) {
		return now, true
	}
	// Most jobs that reservations are in the way of can start once all of them are over.
	for _, edge := range slices.Backward(p.cluster.config.edges) {
		if fitsAt(edge) {
			return edge, true
		}
	}
	return 0, false
}

// fitsSomewhere is fits for a room in which most nodes would do. An intricate request tries a
// part of them first, since choosing among all takes long.
func (m *room) fitsSomewhere(r *request) bool {
	const fewest, growth = 32, 4
	part, f := *r, *r.fit
	part.fit = &f
	for count := max(fewest, r.atOnce); r.isIntricate() && count < len(r.nodes); count *= growth {
		f.nodes = r.nodes[:count]
		if m.fits(&part) {
			return true
		}
	}
	return m.fits(r)
}

func (p *pass) emptyRoom() *room { return p.emptyRoomAt(p.now.UnixNano()) }

// emptyRoomAt is the room if no task ran, with the quotas that the reservations of some time leave.
func (p *pass) emptyRoomAt(at int64) *room {
	phase := p.cluster.config.nextEdge(at)
	if p.empty[phase] == nil {
		then := *p.cluster.config
		then.at = at
		idle := *p.cluster
		idle.config = &then
		idle.use = newLedger()
		p.empty[phase] = &room{config: p.room.config, layout: p.room.layout, free: p.room.layout.usable, spare: idle.spareByLimit()}
	}
	return p.empty[phase]
}
