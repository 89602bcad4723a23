package software.amazon.awssdk.thirdparty.org.apache.http.client.utils;

import java.net.URI;
import java.net.URISyntaxException;

/**
 * The one class that S3A needs from the AWS SDK's bundle and that the SDK's modules lack. S3A makes
 * an address of fs.s3a.assumed.role.sts.endpoint with it.
 */
public class URIBuilder {
  private String scheme;
  private String host;

  public URIBuilder setScheme(String scheme) {
    this.scheme = scheme;
    return this;
  }

  public URIBuilder setHost(String host) {
    this.host = host;
    return this;
  }

  public URI build() throws URISyntaxException {
    return new URI(scheme + "://" + host);
  }
}
