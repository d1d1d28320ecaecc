package io.idmint.spring;

import com.fasterxml.jackson.annotation.JsonFormat;
import java.util.Arrays;
import java.util.List;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.BeanProperty;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.module.SimpleModule;
import tools.jackson.databind.ser.jdk.NumberSerializers;
import tools.jackson.databind.ser.std.StdDelegatingSerializer;
import tools.jackson.databind.ser.std.StdScalarSerializer;
import tools.jackson.databind.ser.std.ToStringSerializer;
import tools.jackson.databind.util.StdConverter;

/** Applies {@link JsonIds} in Jackson 3. Boot adds every module that is a bean to its mapper. */
@ConditionalOnClass(SimpleModule.class)
@ConditionalOnProperty(name = JsonIds.PROPERTY, havingValue = "true")
class Jackson3Configuration {
    @Bean
    SimpleModule idMintJackson3Module() {
        return new SimpleModule("idmint")
                .addSerializer(Long.class, new LongSerializer())
                .addSerializer(long.class, new LongSerializer())
                .addSerializer(long[].class, new StdDelegatingSerializer(new Boxer()));
    }

    private static final class LongSerializer extends StdScalarSerializer<Long> {
        LongSerializer() {
            super(Long.class);
        }

        @Override
        public ValueSerializer<?> createContextual(SerializationContext context, BeanProperty property) {
            JsonFormat.Shape shape =
                    findFormatOverrides(context, property, Long.class).getShape();
            if (shape.isNumeric()) {
                return new NumberSerializers.LongSerializer(Long.class);
            }
            boolean isId = property != null
                    && !property.getType().isMapLikeType()
                    && JsonIds.isId(property.getName(), property.getAnnotation(IdMintId.class));
            return isId || shape == JsonFormat.Shape.STRING ? ToStringSerializer.instance : this;
        }

        @Override
        public void serialize(Long value, JsonGenerator json, SerializationContext context) {
            if (JsonIds.isSafeInJavaScript(value)) {
                json.writeNumber(value);
            } else {
                json.writeString(value.toString());
            }
        }
    }

    /** Jackson writes a long[] without asking the serializer of long. */
    private static final class Boxer extends StdConverter<long[], List<Long>> {
        @Override
        public List<Long> convert(long[] values) {
            return Arrays.stream(values).boxed().toList();
        }
    }
}
