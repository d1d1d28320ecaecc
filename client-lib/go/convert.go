package idmint

import "context"

// ToText turns an ID into the text that [Generator.NextText] would have given for it, so that a program can
// store the one and show the other. It spends no ID.
//
// A handle that has had no ID asks the daemon once how they are written. It hears of a new `text` or `prefix`
// only with its next IDs from the daemon. A serial has only text, and gives [ErrWrongKind].
func (g *Generator) ToText(ctx context.Context, id int64) (string, error) {
	style, err := g.styleOf(ctx, integers)
	if err != nil {
		return "", err
	}
	if id < 0 {
		return "", newError(ErrInvalid, "%d is no ID of %s, since IDs are never negative", id, quote(g.name))
	}
	return style.writeNumber(uint64(id), ""), nil
}

// FromText is the opposite of [Generator.ToText]. It ignores spaces around the text, and gives [ErrBadText] for
// text that is no ID of this generator.
func (g *Generator) FromText(ctx context.Context, text string) (int64, error) {
	style, err := g.styleOf(ctx, integers)
	if err != nil {
		return 0, err
	}
	number, ok := style.readNumber(text)
	if !ok {
		return 0, g.noSuchID(text, style)
	}
	return int64(number), nil
}

// UUIDToText is [Generator.ToText] for a UUID generator.
func (g *Generator) UUIDToText(ctx context.Context, id UUID) (string, error) {
	style, err := g.styleOf(ctx, uuids)
	if err != nil {
		return "", err
	}
	return style.writeUUID(id), nil
}

// UUIDFromText is [Generator.FromText] for a UUID generator. It refuses a TypeID with another prefix.
func (g *Generator) UUIDFromText(ctx context.Context, text string) (UUID, error) {
	style, err := g.styleOf(ctx, uuids)
	if err != nil {
		return UUID{}, err
	}
	id, ok := style.readUUID(text)
	if !ok {
		return UUID{}, g.noSuchID(text, style)
	}
	return id, nil
}

func (g *Generator) noSuchID(text string, style *style) error {
	err := newError(ErrInvalid, "%s is no ID of %s, which are written as %s",
		quote(text), quote(g.name), style.describe())
	err.alsoMatches = ErrBadText
	return err
}

// styleOf gives the generator's style, provided that its IDs are of that kind.
func (g *Generator) styleOf(ctx context.Context, kind kind) (*style, error) {
	style, err := g.knownStyle(kind)
	if style == nil && err == nil {
		style, err = g.askForStyle(ctx, kind)
	}
	if err != nil {
		return nil, err
	}
	return style, g.checkKind(style, kind)
}

// knownStyle gives nil if the daemon must be asked.
func (g *Generator) knownStyle(kind kind) (*style, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.checkUsable(); err != nil {
		return nil, err
	}
	switch {
	case g.makesUUID4.Load():
		return uuid4Style, nil
	case g.isFake:
		return fakeStyle(kind), nil
	case g.style != nil && g.style.gives(texts):
		return g.style, nil
	}
	return nil, nil
}

func (g *Generator) askForStyle(ctx context.Context, kind kind) (told *style, err error) {
	err = g.withTurn(ctx, func(ctx context.Context) error {
		if told, err = g.knownStyle(kind); told != nil || err != nil {
			return err // The call before this one has asked.
		}
		reply, err := g.connection.exchange(ctx, layoutRequest(g.name))
		if err != nil {
			return err
		}
		defer reply.closeFiles()
		if told = readLayoutStyle(reply.body); told == nil {
			return g.connection.badReply()
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.adopt(told)
		return nil
	})
	return told, err
}
