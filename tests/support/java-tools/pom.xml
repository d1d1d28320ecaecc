<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.idmint</groupId>
  <artifactId>idmint-java-tools</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <description>The formatters and the linter that ./dev runs on all Java and Kotlin files, also those in no Maven project</description>

  <dependencies>
    <dependency>
      <groupId>com.palantir.javaformat</groupId>
      <artifactId>palantir-java-format</artifactId>
      <version>2.103.0</version>
    </dependency>
    <dependency>
      <!-- Later ones need Java 21, which Debian 12 lacks. -->
      <groupId>com.puppycrawl.tools</groupId>
      <artifactId>checkstyle</artifactId>
      <version>12.3.1</version>
    </dependency>
    <dependency>
      <groupId>com.facebook</groupId>
      <artifactId>ktfmt</artifactId>
      <version>0.64</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
