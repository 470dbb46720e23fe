package trust

import (
	"context"
	"errors"
)

func (v *verifier) byTUF(context.Context) error {
	return errors.New("TUF repositories cannot be read yet")
}
