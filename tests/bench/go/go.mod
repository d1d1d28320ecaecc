module cell

go 1.19

require (
	github.com/bwmarrin/snowflake v0.3.0
	idmint v0.0.0
)

replace idmint => ../../../client-lib/go
