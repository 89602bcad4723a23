// This file takes the place of its namesake in the Go SDK, which the Kubernetes provider uses to register the children
// of ConfigFile, ConfigGroup, Directory and Chart. The original gives each kind a Go type that the provider never looks
// at, and those generated types are a quarter of all the code that the provider's build would compile.
package v2

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type anyKind struct{ pulumi.CustomResourceState }

func RegisterResource(
	ctx *pulumi.Context, apiVersion, kind, name string, props pulumi.Input, opts ...pulumi.ResourceOption,
) (pulumi.CustomResource, error) {
	if !strings.Contains(apiVersion, "/") {
		apiVersion = "core/" + apiVersion
	}
	resource := &anyKind{}
	return resource, ctx.RegisterResource("kubernetes:"+apiVersion+":"+kind, name, props, resource, opts...)
}
