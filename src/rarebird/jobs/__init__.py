"""Options in, a frozen result out. Every interface calls these and nothing below them."""
