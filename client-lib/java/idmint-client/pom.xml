<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.idmint</groupId>
    <artifactId>idmint-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>idmint-client</artifactId>
  <description>A client of idmintd for Java 8 and later, with no required dependency</description>

  <properties>
    <module.name>io.idmint</module.name>
  </properties>

  <dependencies>
    <dependency>
      <!-- Lent cursors, and the Unix socket before Java 16. -->
      <groupId>com.kohlschutter.junixsocket</groupId>
      <artifactId>junixsocket-core</artifactId>
      <version>${junixsocket.version}</version>
      <type>pom</type>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
